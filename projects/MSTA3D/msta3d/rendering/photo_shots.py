"""Each object's best crops from posed photos."""

import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import torch
from PIL import Image

from msta3d.rendering.splatting import project, render, render_depth, visible
from msta3d.structures.errors import InputError
from msta3d.structures.views import Camera, Shot, Surfels, View

MARGIN = 1.5
MOST_VIEWS, VIEWS_PER_OBJECT = 200, 4  # Of a longer sequence, the greater number is looked at.
LEAST_SHARE, ENOUGH_POINTS = 0.05, 200  # A photo sees an object if it shows either.
DEPTH_WIDTH, CHECK_WIDTH, MASK_SIZE, CHECKED_VIEWS = 160, 80, 56, 12
LEAST_AGREEMENT = 0.3
PHOTOS_AT_ONCE = 32


def photo_shots(surfels: Surfels, views: Sequence[View], count: int, size: int) -> Iterator[Shot]:
    """Crop each object from the photos in which most of its points are visible.

    Args:
        surfels: The scan.
        views: Photos, posed in its frame.
        count: The most crops of an object.
        size: Their side in pixels.

    Raises:
        InputError: The photos do not line up with the scan.
    """
    views = check_poses(surfels, views)
    totals = np.bincount(surfels.instance + 1)[1:]
    views = evenly(views, max(MOST_VIEWS, VIEWS_PER_OBJECT * len(totals)))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        seen = list(pool.map(lambda view: _seen(surfels, view), views))
        owners = (surfels.instance[rows] + 1 for rows in seen)
        counts = np.array([np.bincount(ids, minlength=len(totals) + 1)[1:] for ids in owners])
        counts[counts < np.minimum(LEAST_SHARE * totals, ENOUGH_POINTS)] = 0
        best = np.argsort(-counts, 0, kind="stable")[:count]

        def crops(index: int) -> list[Shot]:
            objects = np.flatnonzero((best == index).any(0) & (counts[index] > 0)).tolist()
            return _crops(surfels, views[index], seen[index], objects, size) if objects else []

        for start in range(0, len(views), PHOTOS_AT_ONCE):
            for shots in list(pool.map(crops, range(len(views))[start : start + PHOTOS_AT_ONCE])):
                yield from shots


def check_poses(surfels: Surfels, views: Sequence[View]) -> Sequence[View]:
    """Return the views with their own poses or with their others, whichever fit the scan."""
    scores = _agreements(surfels, views)
    others = [
        replace(view, camera=replace(view.camera, pose=view.other_pose))
        for view in views
        if view.other_pose is not None
    ]
    if _fit(other_scores := _agreements(surfels, others)) > _fit(scores):
        views, scores = others, other_scores
    if scores and np.isnan(scores).all():
        message = "without the scan's colours or the photos' depth, the poses cannot be checked"
        warnings.warn(message, stacklevel=1)
    elif _fit(scores) < LEAST_AGREEMENT:
        raise InputError(
            f"the photos {'do not line up with' if scores else 'do not show'} the scan: their "
            "poses must be camera to world, in the frame and unit of the scan's file, and any "
            "depth in millimetres. Was the scan aligned since?"
        )
    return views


def quarter_turns(camera: Camera) -> int:
    """Return the `np.rot90` that stands a photo upright. Phones store them as the sensor lay."""
    right, down = camera.pose[2, :2]
    return round(np.arctan2(right, -down) / (np.pi / 2)) % 4 if np.hypot(right, down) > 0.2 else 0


def _agreements(surfels: Surfels, views: Sequence[View]) -> list[float]:
    """Compare some photos with renderings from their poses, by depth or else by brightness."""
    coloured = np.ptp(surfels.rgb, axis=0).any()
    scores = (_agreement(surfels, view, coloured) for view in evenly(views, 8 * CHECKED_VIEWS))
    return list(islice((score for score in scores if score is not None), CHECKED_VIEWS))


def _fit(scores: list[float]) -> float:
    """Return the median. Where nothing tells, the more photos show the scan the better."""
    return len(scores) / CHECKED_VIEWS if np.isnan(scores).all() else max(np.nanmedian(scores), 0)


def _agreement(surfels: Surfels, view: View, coloured: bool) -> float | None:
    """Return up to 1 for a perfect match; NaN if nothing tells; None if the scan is out of view."""
    camera = _shrunk(view.camera, CHECK_WIDTH)
    depth, layer, front = render(surfels, camera)
    covered = np.isfinite(depth)
    if view.depth:
        given = cv2.resize(view.depth(), camera.size, interpolation=cv2.INTER_NEAREST)
        same = np.abs(given - depth) < 0.1
        # A floor matches however the scan was turned and shifted on it, and so proves nothing.
        covered &= (given > 0) & ~(same & (np.abs(surfels.normals[front, 2]) > 0.8))
    if covered.mean() < 0.03:
        return None
    if view.depth:
        return same[covered].mean()
    if not coloured:
        return np.nan
    photo = view.image(CHECK_WIDTH / view.camera.size[0])
    photo = cv2.resize(photo, camera.size, interpolation=cv2.INTER_AREA)
    # Only details count: any two rooms share a bright top or a dark floor.
    weight = covered.astype(np.float32)
    details = []
    for image in (photo, layer[..., :3]):
        grey = image.mean(2, np.float32) * weight
        fine, coarse = (
            cv2.GaussianBlur(grey, (0, 0), s) / (cv2.GaussianBlur(weight, (0, 0), s) + 1e-9)
            for s in (1, 6)
        )
        details.append((fine - coarse)[covered])
    return details[0] @ details[1] / (np.linalg.norm(details, axis=1).prod() + 1e-9)


def _seen(surfels: Surfels, view: View) -> np.ndarray:
    """Return the rows of the surfels that a photo shows."""
    depth = view.depth() if view.depth else render_depth(surfels, _shrunk(view.camera, DEPTH_WIDTH))
    return visible(surfels.xyz, view.camera, depth)[0].astype(np.int32)


def _crops(
    surfels: Surfels, view: View, rows: np.ndarray, objects: list[int], size: int
) -> list[Shot]:
    """Crop around some objects in a photo that shows the surfels `rows`."""
    camera, whole = view.camera, np.array(view.camera.size)
    pixels, owners = project(surfels.xyz.take(rows, 0), camera)[1], surfels.instance[rows]
    windows = [_window(pixels[owners == instance], whole) for instance in objects]
    image = Image.fromarray(view.image(min(size / min(sides.min() for _, sides in windows), 1)))
    turns, shots = quarter_turns(camera), []
    for instance, (start, sides) in zip(objects, windows, strict=True):
        box = tuple((np.array([start, start + sides]) * image.size / whole).ravel())
        crop = np.array(image.resize((size, size), Image.Resampling.BICUBIC, box))
        window = Camera(camera.intrinsics - (0, 0, *start), camera.pose, tuple(sides))
        body = surfels.take(rows[owners == instance])
        mask = np.isfinite(render_depth(body, window.resized((MASK_SIZE,) * 2))).astype(np.float32)
        places = 2 * (pixels - start) / sides - 1
        inside = np.maximum(*np.abs(places).T) <= 1
        for _ in range(turns):
            places = places[:, ::-1] * (1, -1)
        crop, mask = (np.rot90(array, turns).copy() for array in (crop, mask))
        shots.append(Shot(instance, crop, mask, rows[inside], places[inside]))
    return shots


def _window(pixels: np.ndarray, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the corner and the sides, each (2,), of the crop around `pixels`, (P, 2)."""
    low, high = pixels.min(0), pixels.max(0)
    sides = np.minimum(max(MARGIN * (high - low).max(), whole.min() / 8), whole).round()
    return ((low + high - sides) / 2).round().clip(0, whole - sides), sides


def _shrunk(camera: Camera, width: int) -> Camera:
    return camera.resized((width, max(round(width * camera.size[1] / camera.size[0]), 1)))


def evenly(views: Sequence[View], most: int) -> list[View]:
    """Return up to `most`, in an order of which any start is spread over the whole sequence."""
    order = np.argsort(np.arange(len(views)) * (5**0.5 - 1) / 2 % 1)
    return [views[index] for index in order[:most]]
