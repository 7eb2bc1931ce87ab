"""Cameras, and what they show of a scan."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole camera with x to the right, y down and z ahead. Pixel i reaches from i to i + 1.

    Attributes:
        intrinsics: fx, fy, cx and cy in pixels, (4,) float64.
        pose: Camera to world, (4, 4) float64.
        size: The image's width and height.
    """

    intrinsics: np.ndarray
    pose: np.ndarray
    size: tuple[int, int]

    def resized(self, size: tuple[int, int]) -> "Camera":
        """Return the camera of the same picture at another width and height."""
        scale = np.tile(np.divide(size, self.size), 2)
        return replace(self, intrinsics=self.intrinsics * scale, size=size)


@dataclass(frozen=True, eq=False)
class View:
    """A posed photo. A scan can have thousands, so the pixels are read on request.

    Attributes:
        camera: Its camera.
        image: Returns its colours, (H, W, 3) uint8. It is given the share of the width that is
            needed, and may return any size from that to the whole.
        depth: Returns metres along z at any resolution, (h, w) float32, with 0 for unknown.
        files: What those two read.
        other_pose: The camera's pose, (4, 4), in a second frame that the scan may be in, or None.
    """

    camera: Camera
    image: Callable[[float], np.ndarray]
    depth: Callable[[], np.ndarray] | None = None
    files: tuple[Path, ...] = ()
    other_pose: np.ndarray | None = None

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "View":
        """Return it with `move` applied to its poses."""
        camera = replace(self.camera, pose=move(self.camera.pose))
        other = None if self.other_pose is None else move(self.other_pose)
        return replace(self, camera=camera, other_pose=other)


class Surfels(NamedTuple):
    """A scan as M small discs that together cover its surfaces, in metres with z up.

    Attributes:
        xyz: Centres, (M, 3) float32.
        normals: Unit normals of either sign, (M, 3) float32.
        radii: (M,) float32.
        rgb: Colours from 0 to 255, (M, 3) float32.
        instance: Each one's object, (M,); -1 for none.
    """

    xyz: np.ndarray
    normals: np.ndarray
    radii: np.ndarray
    rgb: np.ndarray
    instance: np.ndarray

    def take(self, rows: np.ndarray) -> "Surfels":
        """Return some of them, by index."""
        return Surfels(*(values.take(rows, 0) for values in self))


class Shot(NamedTuple):
    """A square picture of one object, in which P surfels are visible.

    Attributes:
        instance: The object.
        image: (S, S, 3) uint8.
        mask: 1 where it shows the object and 0 elsewhere, at any size, (s, s) float32.
        rows: Those surfels, (P,). At least one is the object's.
        pixels: Their x and y, from -1 to 1 across the picture, (P, 2).
    """

    instance: int
    image: np.ndarray
    mask: np.ndarray
    rows: np.ndarray
    pixels: np.ndarray


class Picture(NamedTuple):
    """A square, upright picture of part of a scan.

    Attributes:
        image: (H, H, 3) uint8.
        superpoints: Which of them shows at each pixel, at any size, (h, h); -1 for none.
        area: The square metres that each of those pixels spans at its depth, (h, h).
    """

    image: np.ndarray
    superpoints: np.ndarray
    area: np.ndarray
