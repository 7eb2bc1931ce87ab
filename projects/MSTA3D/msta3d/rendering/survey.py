"""Pictures that together show each superpoint of a scan several times, from near.

Lengths are in metres.
"""

import heapq
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy.spatial import cKDTree

from msta3d.geometry.floors import find_floors
from msta3d.geometry.thinning import number_cells
from msta3d.rendering.photo_shots import check_poses, evenly, quarter_turns
from msta3d.rendering.rendered_shots import darken_recesses, exposure
from msta3d.rendering.splatting import project, render, render_depth, sample, with_holes_filled
from msta3d.rendering.viewpoints import axes_toward
from msta3d.structures.views import Camera, Picture, Surfels, View

PICTURES_PER_AREA, LEAST_PICTURES, PLAN_CELL = 1.6, 36, 0.5
TARGET_CELL, TRIES = 0.7, 4  # So many cameras are tried on each cube that holds more than floor.
DISTANCE, EYE_HEIGHTS, CLEARANCE = 1.7, (1.3, 1.9), 0.35
FOCAL = 0.85  # In image widths.
SHARP, REACH = 2.5, 6.0  # What lies beyond the first counts less, and beyond the second is cut.
PROBE_CELL, PROBE_SIZE = 0.07, 48
PHOTO_WORTH, PHOTOS_PER_PICTURE = 4, 10  # A photo against a rendering, and how many are tried.
DRAWN_SIZE = 256  # A scan has no more detail, and enlarged it looks less like discs.
FLOOR_TOP, CEILING_BOTTOM = 0.15, 2.2


class Survey:
    """A scan as M surfels on S superpoints.

    Args:
        surfels: Their `instance` holds the superpoints.
        count: S.

    Attributes:
        height: Each surfel's height over its floor, (M,).
        area: Each superpoint's area, (S,).
        level: Whether it is level, and as low as a floor or as high as a ceiling, (S,).
    """

    def __init__(self, surfels: Surfels, count: int) -> None:
        self.surfels, self.tree = surfels, cKDTree(surfels.xyz)
        floors, ids = find_floors(surfels.xyz), surfels.instance
        self.height = surfels.xyz[:, 2] - floors.z
        # A surfel's disc reaches to its sixth neighbour.
        self.area = np.bincount(ids, np.pi * surfels.radii**2 / 6, count)
        level = np.abs(surfels.normals[:, 2]) > 0.8
        level &= (self.height < FLOOR_TOP) | (self.height > CEILING_BOTTOM)
        self.level = np.bincount(ids, level - 0.5, count) > 0
        plan = number_cells(np.c_[surfels.xyz[:, :2], floors.storey], PLAN_CELL)
        self.plan_area = (plan.max() + 1) * PLAN_CELL**2

    def pictures(self, size: int, photos: Sequence[View] = ()) -> Iterator[Picture]:
        """Yield pictures, `size` pixels wide, in proportion to the area of the scan's plan.

        Photos come first, as long as they show something new. The others are rendered.

        Raises:
            InputError: The photos do not line up with the scan.
        """
        count = max(round(PICTURES_PER_AREA * self.plan_area), LEAST_PICTURES)
        if photos:
            photos = evenly(check_poses(self.surfels, photos), PHOTOS_PER_PICTURE * count)
        cameras = [photo.camera for photo in photos] + self._cameras()
        worth = np.where(np.arange(len(cameras)) < len(photos), PHOTO_WORTH, 1)
        surfels = self.surfels._replace(radii=1.1 * self.surfels.radii)
        if not np.ptp(surfels.rgb):  # Without colours, slopes tell surfaces apart.
            surfels = surfels._replace(rgb=60 + 180 * np.abs(surfels.normals))
        for index in self._choose(cameras, worth, count):
            camera = cameras[index].resized((DRAWN_SIZE,) * 2)
            near = _near(surfels, self.tree, camera)
            depth, layer, front = render(near, camera)
            if not (covered := np.isfinite(depth) & (front >= 0)).any():
                continue
            if index < len(photos):
                image = photos[index].image(min(size / min(cameras[index].size), 1))
                image = cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
            else:
                image = cv2.resize(_lit(layer, depth), (size, size), interpolation=cv2.INTER_CUBIC)
            superpoints = np.where(covered, near.instance[front], -1)
            area = np.where(covered, depth, 0) ** 2 / camera.intrinsics[:2].prod()
            turns = quarter_turns(camera)
            yield Picture(*(np.rot90(array, turns) for array in (image, superpoints, area)))

    def _cameras(self) -> list[Camera]:
        """Return cameras that look at all but floor and ceiling, from where one could stand."""
        xyz, floor = self.surfels.xyz, self.surfels.xyz[:, 2] - self.height
        rows = np.flatnonzero(~self.level[self.surfels.instance])
        rows = rows[_one_a_cell(xyz[rows], TARGET_CELL)].repeat(TRIES)
        target, turn = np.divmod(np.arange(len(rows)), TRIES)
        azimuths = 2 * np.pi * (turn / TRIES + target * (5**0.5 - 1) / 2)
        plan = xyz[rows, :2] + DISTANCE * np.c_[np.cos(azimuths), np.sin(azimuths)]
        eyes = np.c_[plan, floor[rows] + (self.height[rows] + 0.7).clip(*EYE_HEIGHTS)]
        elevations = np.arctan((eyes[:, 2] - xyz[rows, 2]) / DISTANCE)
        usable = self.tree.query(eyes, distance_upper_bound=CLEARANCE)[0] > CLEARANCE
        ground = np.c_[xyz[:, :2], floor]
        gaps = cKDTree(ground[_one_a_cell(ground, PROBE_CELL)]).query(np.c_[plan, floor[rows]])[0]
        if (inside := usable & (gaps < CLEARANCE)).sum() >= LEAST_PICTURES:
            usable = inside  # A part of a room is seen from outside too.
        cameras = []
        for index in np.flatnonzero(usable):
            pose = np.eye(4)
            pose[:3] = np.c_[axes_toward(azimuths[index], elevations[index]).T, eyes[index]]
            cameras.append(Camera(np.array([FOCAL, FOCAL, 0.5, 0.5]), pose, (1, 1)))
        return cameras

    def _choose(self, cameras: list[Camera], worth: np.ndarray, count: int) -> list[int]:
        """Pick the camera that shows most, halve the need for what it shows, and so on."""
        few = self.surfels.take(_one_a_cell(self.surfels.xyz, PROBE_CELL))
        few, tree = few._replace(radii=few.radii.clip(PROBE_CELL)), cKDTree(few.xyz)
        sizes = np.bincount(few.instance, minlength=len(self.area))
        shown = []
        for camera in cameras:
            near, probe = _near(few, tree, camera), camera.resized((PROBE_SIZE,) * 2)
            rows, pixels, z = project(near.xyz, probe)
            seen = z < sample(render_depth(near, probe), pixels / PROBE_SIZE) + 2 * PROBE_CELL
            ids, inverse = np.unique(near.instance[rows[seen]], return_inverse=True)
            sharpness = (SHARP / z[seen]).clip(max=1) ** 2
            shown.append((ids, np.bincount(inverse, sharpness) / sizes[ids]))
        # Gains only fall, so a camera is looked at again only when it is first in the queue.
        need, queue = sizes**0.5 * ~self.level, [(-np.inf, index) for index in range(len(shown))]
        chosen: list[int] = []
        while queue and len(chosen) < count:
            _, index = heapq.heappop(queue)
            ids, shares = shown[index]
            gain = worth[index] * need[ids] @ shares
            if queue and gain < -queue[0][0]:
                heapq.heappush(queue, (-gain, index))
            elif gain > 0:
                chosen.append(index)
                need[ids] *= 1 - shares / 2
        return chosen


def _one_a_cell(xyz: np.ndarray, side: float) -> np.ndarray:
    """Return the row of one point of (M, 3) in each cube."""
    order = np.random.default_rng(0).permutation(len(xyz))
    return order[np.unique(number_cells(xyz, side)[order], return_index=True)[1]]


def _near(surfels: Surfels, tree: cKDTree, camera: Camera) -> Surfels:
    return surfels.take(np.array(tree.query_ball_point(camera.pose[:3, 3], REACH), int))


def _lit(layer: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Turn what `render` gives into a picture without holes, (H, W, 3) uint8."""
    image = with_holes_filled(layer) / 255
    image = 255 * image ** exposure(image[np.isfinite(depth)].mean())
    return darken_recesses(image, depth).clip(0, 255).astype(np.uint8)
