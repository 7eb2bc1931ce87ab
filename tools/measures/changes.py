"""The change report on real rescans, as they are and with objects taken out, put in and moved."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from harness.scans import FLOOR, labelled_scan, take, true_objects
from harness.tables import print_by_split
from msta3d import PromptedInferencer
from msta3d.geometry.sizes import upright_box
from msta3d.structures.errors import InputError
from msta3d.structures.frame import move
from msta3d.structures.scan import Scan
from msta3d.synthetic.core.shapes import turn

DOOR, WINDOW = 8, 9
KINDS = "moved", "removed", "added", "removed", "added"  # The edits of one draw.
LEAST_SIZE, LEAST_POINTS = 0.2, 20
SHOWN, NEAR = 0.5, 0.1  # The other scan has to show this share of an object, within so far.
MARGIN = 0.15  # A report counts if it lies so near to the object's box.


class Edit(NamedTuple):
    """A true change: its kind, and its points by place in the first scan."""

    kind: str
    places: dict[str, np.ndarray]

    def lies_at(self, change: dict, key: str) -> bool:
        """Tell whether a report and this have the same place `before` or `after`."""
        if key not in change or key not in self.places:
            return False
        low, high = self.places[key].min(0) - MARGIN, self.places[key].max(0) + MARGIN
        return bool(((low < change[key]) & (change[key] < high)).all())


def free_place(scan: Scan, own: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Return an object's points, turned and on free floor 0.5 m or more away, if there is any."""
    floor = scan.fields["semantic"] == FLOOR
    if not floor.any() or scan.xyz[own, 2].min() > np.median(scan.xyz[floor, 2]) + 0.35:
        return None
    others, centre = KDTree(scan.xyz[~floor & ~own]), scan.xyz[own].mean(0)
    for spot in rng.choice(scan.xyz[floor], 100):
        shift = (spot - centre) * (1, 1, 0)
        xyz = turn(scan.xyz[own] - centre, rng.uniform(0, 2 * np.pi)) + centre + shift
        if np.linalg.norm(shift) > 0.5 and others.query(xyz[::5])[0].min() > 0.05:
            return xyz
    return None


def editable(scan: Scan, xyz: np.ndarray, other: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the masks of the objects that both scans show, given their points in one frame."""
    objects, shown = true_objects(scan, LEAST_POINTS), KDTree(other).query(xyz)[0] < NEAR
    objects[np.isin(scan.fields["semantic"], (DOOR, WINDOW))] = -1
    for number in np.unique(objects[objects >= 0]):
        own = objects == number
        if shown[own].mean() >= SHOWN and upright_box(xyz[own])[1].max() >= LEAST_SIZE:
            yield own


def edited(
    pair: list[Scan], transform: np.ndarray, rng: np.random.Generator
) -> tuple[list[Scan], list[Edit]]:
    """Move an object of the second scan, delete two of its objects, and two of the first.

    Nothing is filled in behind them. No two of the objects touch.
    """
    placed = [pair[0].xyz, move(pair[1].xyz, transform)]
    objects = [list(editable(pair[i], placed[i], placed[1 - i])) for i in (0, 1)]
    pair, kept, edits = list(pair), [np.ones(len(scan), bool) for scan in pair], []
    for kind in KINDS:
        side = int(kind != "added")
        taken = [xyz for edit in edits for xyz in edit.places.values()]
        taken = KDTree(np.concatenate([np.zeros((0, 3)), *taken]))
        for index in rng.permutation(len(objects[side])):
            own = objects[side][index]
            if taken.query(placed[side][own])[0].min() < NEAR:
                continue
            places = {"before" if side else "after": placed[side][own]}
            if kind != "moved":
                kept[side] &= ~own
            elif (place := free_place(pair[1], own, rng)) is None:
                continue
            else:
                pair[1], places["after"] = (
                    replace(pair[1], xyz=pair[1].xyz.copy()),
                    move(place, transform),
                )
                pair[1].xyz[own] = place
            edits.append(Edit(kind, places))
            break
    return [take(scan, rows) for scan, rows in zip(pair, kept, strict=True)], edits


def score_edits(changes: list[dict], edits: list[Edit]) -> Iterator[tuple[str, float]]:
    """Score one report. A move counts as reported if either of its places is."""
    for edit in edits:
        found = [[edit.lies_at(change, key) for key in edit.places] for change in changes]
        right = any(
            c["change"] == edit.kind and all(at) for c, at in zip(changes, found, strict=True)
        )
        yield "Reported", any(map(any, found))
        yield "Reported as the right kind", right
        yield f"Reported as the right kind: {edit.kind}", right
        size = upright_box(next(iter(edit.places.values())))[1].max()
        yield f"Reported: {'under' if size < 0.5 else 'over'} 0.5 m", any(map(any, found))
    others = [c for c in changes if not any(e.lies_at(c, key) for e in edits for key in e.places)]
    yield "Other reports for an edited pair", len(others)


def pairs_of(paths: list[Path]) -> Iterator[tuple[Path, Path]]:
    return (pair for pair in combinations(paths, 2) if pair[0].stem[:-2] == pair[1].stem[:-2])


def draw_of(files: tuple[Path, Path], draw: int) -> np.random.Generator:
    return np.random.default_rng([draw, *"".join(file.stem for file in files).encode()])


def report(finder: PromptedInferencer, pair: list[Scan], out: Path | None = None) -> dict:
    """Return the second scan's entry in the report."""
    return list(finder.track([Scan(scan.xyz, scan.rgb) for scan in pair], out))[1][1]


def score_pair(
    finder: PromptedInferencer, files: tuple[Path, Path], draws: int, out: Path | None
) -> Iterator[tuple[str, float]]:
    """Score a pair as it is, and edited. Where that is not aligned, every edit is missed."""
    pair = [labelled_scan(file) for file in files]
    entry = report(finder, pair, out and out / "_".join(file.stem for file in files))
    yield "Pairs that align", entry["aligned"]
    if not entry["aligned"]:
        return
    yield "Reports for a pair as it is", len(entry["changes"])
    for draw in range(draws):
        scans, edits = edited(pair, np.array(entry["transform"]), draw_of(files, draw))
        changes = report(finder, scans)["changes"]
        yield "Edited pairs that align", changes is not None
        yield from score_edits(changes or [], edits)


def main(checkpoint: str, data: Path, scans: str, draws: int, out: Path | None) -> None:
    if not (paths := sorted(data.glob(f"scannet_sampled/{scans}.npz"))):
        raise InputError(f"{data} holds no scannet_sampled/{scans}.npz")
    finder = PromptedInferencer(weights=checkpoint, device="cpu")
    print_by_split(
        paths,
        lambda own: (s for files in pairs_of(own) for s in score_pair(finder, files, draws, out)),
    )
