"""Pictures of each object, rendered from the scan itself.

Seen sharply, a sparse scan's discs look like brush strokes, and an encoder calls everything a
painting. Shrunk and enlarged again, they look like a blurred photo, which it reads far better.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from msta3d.geometry.floors import find_floors
from msta3d.rendering.splatting import render, visible, with_holes_filled
from msta3d.rendering.viewpoints import aim, best_azimuths, gaps, in_the_way
from msta3d.structures.views import Camera, Shot, Surfels


class Style(NamedTuple):
    """One way to picture an object. Views in different styles make different mistakes.

    Attributes:
        direction: 0 for the best direction, 1 for the next.
        margin: The picture's side over the object's.
        least_side: An object counts as at least so many metres wide, so that small looks small.
        detail: The pixels along a side that are kept, for discs of `SPARSE` radius.
        context: How opaque its surroundings are, over white.
        clay: The share of its mean colour in its own, which lets the shading show.
    """

    direction: int
    margin: float
    least_side: float
    detail: int
    context: float
    clay: float


STYLES = (
    Style(0, 1.5, 1.1, 64, 0.7, 0.3),
    Style(1, 2.4, 0.3, 112, 1.0, 0.0),
    Style(0, 1.25, 0.3, 32, 0.35, 0.5),
)
SPARSE, REACH, EYE_HEIGHT = 0.045, 2.0, 1.7  # Metres.
LEAST_SIZE, BRIGHTNESS = 112, 0.55


def rendered_shots(surfels: Surfels, count: int, size: int) -> Iterator[Shot]:
    """Yield `count` pictures of each object, `size` pixels wide, taking turns at `STYLES`."""
    by_x = np.argsort(surfels.xyz[:, 0])
    ordered = surfels.take(by_x)
    xs, by_object = ordered.xyz[:, 0].copy(), np.argsort(ordered.instance, kind="stable")
    ids, starts = np.unique(ordered.instance[by_object], return_index=True)
    storey = find_floors(ordered.xyz).storey
    turns = [divmod(index, len(STYLES)) for index in range(count)]
    directions = [2 * turn + STYLES[style].direction for turn, style in turns]
    for instance, own in zip(ids.tolist(), np.split(by_object, starts[1:]), strict=True):
        if instance < 0:
            continue
        start, stop = np.searchsorted(xs, (xs[own[0]] - REACH, xs[own[-1]] + REACH))
        body = ordered.take(own)
        near = start + np.flatnonzero(gaps(ordered.xyz[start:stop], body.xyz) < REACH)
        near = near[np.isin(storey[near], storey[own])]
        floor, rest = ordered.xyz[near, 2].min(), near[ordered.instance[near] != instance]
        others = ordered.take(rest)
        azimuths = best_azimuths(body, others, max(directions) + 1)
        elevation = np.arctan((floor + EYE_HEIGHT - body.xyz[:, 2].mean()) / 2).clip(0, 0.6)
        for (_, index), direction in zip(turns, directions, strict=True):
            style = STYLES[index]
            detail = round(min(style.detail * max(SPARSE / np.median(body.radii), 1), size))
            frame = max(detail, LEAST_SIZE), style.margin, elevation, style.least_side
            camera = aim(body.xyz, azimuths[direction], *frame)
            rows = np.r_[own, rest[~in_the_way(body, others, camera)]]
            shown = ordered.take(rows)
            image, mask, depth = _picture(shown, len(own), camera, style)
            image = cv2.resize(image, (detail, detail), interpolation=cv2.INTER_AREA)
            image = cv2.resize(image, (size, size), interpolation=cv2.INTER_CUBIC)
            seen, pixels = visible(shown.xyz, camera, depth)
            if (seen < len(own)).any():
                yield Shot(instance, image, mask, by_x[rows[seen]], 2 * pixels / camera.size - 1)


def _picture(
    shown: Surfels, own: int, camera: Camera, style: Style
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw surfels of which the first `own` are the object's. Their colours are changed.

    Returns:
        The image, (S, S, 3) uint8, where it shows the object, (S, S), and its depth, (S, S).
    """
    colour, rgb = shown.rgb[:own].mean(0), shown.rgb
    rgb[:own] += style.clay * (colour - rgb[:own])
    rgb[:] = 255 * (rgb / 255) ** exposure(colour.mean() / 255)
    if style.clay:  # A lamp above and to the right of the camera.
        right, _, ahead, eye = camera.pose[:3].T.astype(np.float32)
        lamp = 0.35 * right - 0.5 * ahead + np.array((0, 0, 0.75), np.float32)
        side = np.sign(shown.normals @ eye - np.einsum("ij,ij->i", shown.normals, shown.xyz))
        rgb *= (0.7 + 0.55 * side * (shown.normals @ lamp))[:, None]
    depth, layer, front = render(shown, camera)
    image = with_holes_filled(layer)
    mask = ((front >= 0) & (front < own)).astype(np.float32)
    if style.clay:
        image = darken_recesses(image, depth)
    opacity = style.context + (1 - style.context) * cv2.GaussianBlur(mask, (0, 0), 1)[..., None]
    return (255 + (image - 255) * opacity).clip(0, 255).astype(np.uint8), mask, depth


def darken_recesses(image: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Return colours, (H, W, 3), that are darker where the depth, (H, W), is more than around."""
    covered = np.isfinite(depth)
    far = np.minimum(depth, depth.max(initial=0, where=covered))
    behind = far - cv2.GaussianBlur(far, (0, 0), len(far) / 28)
    return image * (1 - 0.4 * (behind / 0.15).clip(0, 1) * covered)[..., None]


def exposure(brightness: float) -> float:
    """Return the exponent that brings a brightness from 0 to 1 toward `BRIGHTNESS`."""
    return float(np.clip(np.log(BRIGHTNESS) / np.log(np.clip(brightness, 0.05, 0.95)), 0.5, 1.5))
