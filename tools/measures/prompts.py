"""Boxes and lasting ids on real scans. An object is found at a mask IoU of 0.5."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from harness.scans import is_hit, labelled_scan, true_objects
from harness.tables import print_by_split
from measures.changes import free_place
from msta3d import PromptedInferencer
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.synthetic.core.shapes import turn

COPIES = 4
Scores = Iterator[tuple[str, float]]


def score_boxes(finder: PromptedInferencer, path: Path, rng: np.random.Generator) -> Scores:
    """Draw each object's box, with 3 cm to spare."""
    scan = labelled_scan(path)
    objects, room = true_objects(scan), finder.encode(scan)
    for number in np.unique(objects[objects >= 0]):
        truth = objects == number
        box = np.r_[scan.xyz[truth].min(0) - 0.03, scan.xyz[truth].max(0) + 0.03]
        yield "box", is_hit(finder.find(room, box=box).instance == 0, truth)
        inside = ((scan.xyz > box[:3]) & (scan.xyz < box[3:])).all(1)
        yield "all points in the box", is_hit(inside, truth)


def tracks_of(result: Segmentation, objects: np.ndarray) -> dict[int, int]:
    """Return the track of each true object that is found at IoU 0.5."""
    tracks = {}
    for number in np.unique(objects[objects >= 0]):
        best = np.bincount(result.instance[objects == number] + 1)[1:].argsort()[-1:]
        if len(best) and is_hit(result.instance == best[0], objects == number):
            tracks[number] = result.track[best[0]]
    return tracks


def score_tracking(finder: PromptedInferencer, path: Path, rng: np.random.Generator) -> Scores:
    """Track into copies that are resampled and shuffled, with an object moved and one removed.

    A copy keeps 80% of the points, each off by 5 mm. Every other copy lies in another frame. The
    two objects are drawn from those that the first scan finds.
    """
    scan = labelled_scan(path)
    objects, room = true_objects(scan), finder.encode(scan)
    before = tracks_of(next(finder.track([room, room]))[0], objects)
    for copy in range(COPIES if len(before) > 1 else 0):
        order, xyz, moved = rng.permutation(list(before)).tolist(), scan.xyz.copy(), None
        for number in order:
            if (place := free_place(scan, objects == number, rng)) is not None:
                xyz[objects == number], moved = place, number
                break
        removed = next(number for number in order[::-1] if number != moved)
        rows = rng.permutation(np.flatnonzero(objects != removed))[: int(0.8 * len(scan))]
        xyz = xyz[rows] + rng.normal(0, 0.005, (len(rows), 3))
        if copy % 2:
            xyz = turn(xyz, rng.uniform(0, 2 * np.pi)) + rng.normal(0, 3, 3)
        _, (result, entry) = finder.track([room, Scan(xyz, scan.rgb[rows])])
        after = tracks_of(result, objects[rows])
        yield "copy aligned", entry["aligned"]
        yield from (("id kept", after[n] == before[n]) for n in after.keys() & before.keys())
        if moved in after:
            yield "id kept by the moved object", after[moved] == before[moved]


def main(parts: list[str], checkpoint: str, data: Path, scans: str) -> None:
    if not (paths := sorted(data.glob(f"scannet_sampled/{scans}.npz"))):
        raise InputError(f"{data} holds no scannet_sampled/{scans}.npz")
    scorers = dict(boxes=score_boxes, tracking=score_tracking)
    finder = PromptedInferencer(weights=checkpoint, device="cpu")

    def score(rooms: list[Path]) -> Scores:
        for part, path in product(parts, rooms):
            yield from scorers[part](finder, path, np.random.default_rng(list(path.stem.encode())))

    print_by_split(paths, score)
