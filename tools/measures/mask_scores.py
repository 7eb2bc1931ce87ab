"""Scores any `Segmentation` of a labelled scan: `tally` each, and pool them with `measures`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.spatial import ConvexHull

from harness.scans import FLOOR, SCANNET, WALL, true_objects
from measures.superpoints import ceiling
from msta3d.evaluation.average_precision import average_precision
from msta3d.evaluation.overlaps import Overlaps, count_overlaps
from msta3d.structures.frame import Frame, turn_up
from msta3d.structures.label_sets import STRUCTURE
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.synthetic.core.furniture import NYU40_OF, Label

ALL, BENCHMARK, NAMED = "All objects", "Benchmark objects", "With names"
TAKEN = "Walls and floors taken"
KINDS = FOUND, MERGED, BACKGROUND, SPLIT = "Found", "Merged", "Background", "Split"
MIN_POINTS = 100
_NAMED_CLASSES = 17  # ScanNet's last class, "otherfurniture", is no name.
_KINDS_OF: dict[str, list[Label]] = {label.name.replace("_", ""): [label] for label in Label}
_KINDS_OF |= dict(SCREEN=[Label.TELEVISION, Label.MONITOR], BAG=[Label.BAG, Label.BACKPACK])


@dataclass(frozen=True, eq=False)
class Tally:
    """How one result meets its scan's labels.

    Attributes:
        overlaps: For `ALL`, `BENCHMARK` and `NAMED`.
        shares: The numerator and denominator of each measure that counts points.
        objects: A row for each true object: its `id`, its NYU40 `truth`, the `size` of its upright
            box's diagonal, its `kind` among `KINDS`, and whether superpoints `allow` finding it.
        names: A row for each found object: its `name` and `score`, the NYU40 ids that are
            `meant`, and the commonest `truth` among its points.
    """

    overlaps: dict[str, Overlaps]
    shares: dict[str, tuple[int, int]]
    objects: pd.DataFrame
    names: pd.DataFrame


def unnamed(instance: np.ndarray, scores: np.ndarray) -> Segmentation:
    """Make a result of each point's object, (N,), or -1, and the objects' scores, (I,)."""
    return Segmentation(instance, np.full(len(scores), -1), scores, np.zeros((len(scores), 6)), ())


def nyu40_ids(name: str | None) -> tuple[int, ...]:
    """Return the NYU40 classes, if any, that a name such as "night stand" or "screen" means."""
    kinds = _KINDS_OF.get("".join(filter(str.isalpha, name or "")).upper(), [])
    return tuple(int(NYU40_OF.get(kind, kind)) for kind in kinds)


def crossed(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Count points by two ids, each (N,). A further last row and column count the id -1."""
    table = np.zeros((shape[0] + 1, shape[1] + 1), int)
    np.add.at(table, (rows, columns), 1)
    return table


def ious(table: np.ndarray) -> np.ndarray:
    """Return the IoU of each row with each column of what `crossed` gives, without those of -1."""
    return (table / (table.sum(0) + table.sum(1, keepdims=True) - table).clip(1))[:-1, :-1]


def tightest_size(xyz: np.ndarray) -> np.ndarray:
    """Return the length, width and height of the least upright box around points, (N, 3).

    It tries every tenth of a degree, and so shares nothing with the package's way.
    """
    angles = np.radians(np.arange(1800) / 10)
    xy = xyz[:, :2] - xyz[0, :2]
    outline = xy[ConvexHull(xy, qhull_options="QJ").vertices]
    sides = np.ptp(outline @ [np.cos(angles), np.sin(angles)], axis=0).reshape(2, -1)
    return np.r_[np.sort(sides[:, sides.prod(0).argmin()])[::-1], np.ptp(xyz[:, 2])]


def tally(scan: Scan, result: Segmentation) -> Tally:
    """Compare a result with the fields `semantic` and `instance` of its scan."""
    semantic = scan.fields["semantic"].astype(int)
    given = [result.class_name(row) for row in range(len(result))]
    names = pd.DataFrame(dict(name=given, score=result.score))
    names["meant"] = pd.Series(list(map(nyu40_ids, given)), dtype=object)
    names["truth"] = _commonest(semantic, result.instance, len(result))

    truth = true_objects(scan, 1)  # AP has its own rule for small ones.
    classes = pd.Index(SCANNET.class_ids)
    first = np.array([(*ids, -1)[0] for ids in names.meant], int)
    true_labels, labels = classes.get_indexer(semantic), classes.get_indexer(first)
    overlaps = {
        ALL: _overlaps(result, 0 * labels, 0 * semantic, truth),
        BENCHMARK: _overlaps(result, 0 * labels, true_labels.clip(max=0), truth),
        NAMED: _overlaps(result, labels, true_labels, truth),
    }
    return Tally(overlaps, _shares(semantic, result), _objects(scan, result), names)


def measures(tallies: Sequence[Tally]) -> dict[str, float]:
    """Return each measure over all these scans. One that they cannot tell is NaN."""
    values = {}
    for group in (ALL, BENCHMARK, NAMED):
        scenes = [one.overlaps[group] for one in tallies]
        by_class = average_precision(scenes, _NAMED_CLASSES if group == NAMED else 1, MIN_POINTS)
        means = pd.DataFrame(by_class, columns=["AP", "AP50", "AP25"]).mean()
        values |= {f"{group}, {name}": means[name] for name in ("AP50", "AP", "AP25")}
    for name in tallies[0].shares:
        part, whole = np.sum([one.shares[name] for one in tallies], 0)
        values[name] = part / whole if whole else np.nan
    return values


def spread(
    measure: Callable[[list], dict[str, float]], scans: Sequence, rooms: Sequence[str], draws: int
) -> dict[str, float]:
    """Return the standard deviation of each measure when rooms are drawn with replacement.

    Args:
        measure: Pools a list of scans, as `measures` does.
        scans: What it takes for each scan.
        rooms: Each scan's room. The scans of one room are drawn together.
        draws: How often to draw as many rooms as there are. One room alone has no spread.
    """
    groups: dict[str, list[Any]] = {}
    for room, scan in zip(rooms, scans, strict=True):
        groups.setdefault(room, []).append(scan)
    if len(groups) < 2:
        return {}
    drawn = np.random.default_rng(0).choice(sorted(groups), (draws, len(groups)))
    distinct, rows = np.unique(np.sort(drawn), axis=0, return_inverse=True)
    values = [measure([scan for room in draw for scan in groups[room]]) for draw in distinct]
    return pd.DataFrame(values).iloc[rows.ravel()].std().to_dict()


def _commonest(semantic: np.ndarray, instance: np.ndarray, count: int) -> np.ndarray:
    return crossed(instance, semantic, (count, semantic.max() + 1))[:-1, :-1].argmax(1)


def _overlaps(
    result: Segmentation, labels: np.ndarray, true_labels: np.ndarray, truth: np.ndarray
) -> Overlaps:
    members = torch.eye(len(result), len(result) + 1, dtype=torch.bool)
    owners = torch.from_numpy(result.instance.astype(int) % (len(result) + 1))
    found = torch.from_numpy(labels), torch.from_numpy(result.score)
    return count_overlaps(SuperpointMasks(members, owners), *found, true_labels, truth)


def _shares(semantic: np.ndarray, result: Segmentation) -> dict[str, tuple[int, int]]:
    """Count the points for `TAKEN` and the IoUs. A scan without a class has no say in its IoU."""
    shell = np.isin(semantic, (WALL, FLOOR))
    shares = {TAKEN: ((shell & (result.instance >= 0)).sum(), shell.sum())}
    for number, name in enumerate(STRUCTURE):
        true, counts = semantic == SCANNET.structure_ids[name], (0, 0)
        if result.structure is not None and true.sum() >= MIN_POINTS:
            found = (result.structure == number) & (semantic > 0)
            counts = (true & found).sum(), (true | found).sum()
        shares[f"IoU of {name}s"] = counts
    return shares


def _objects(scan: Scan, result: Segmentation) -> pd.DataFrame:
    """Tell what became of each true object.

    It is found at an IoU over 0.5. Else it is background if most of it is in no object, merged if
    the object with most of it is the larger of the two, and split if that is the smaller.
    """
    truth = true_objects(scan, MIN_POINTS)
    ids = pd.Index(np.unique(truth[truth >= 0]))
    truth = ids.get_indexer(truth)
    table = crossed(truth, result.instance, (len(ids), len(result) or 1))
    sizes, holders = table[:-1].sum(1), table[:-1, :-1].argmax(1)
    causes = {
        FOUND: ious(table).max(1) > 0.5,
        BACKGROUND: table[:-1, -1] > sizes / 2,
        MERGED: table.sum(0)[holders] > sizes,
    }
    fine = None if result.superpoints is None else result.superpoints[:, 0] + 1
    upright = scan.xyz @ turn_up((result.frame or Frame()).up).T
    columns = dict(
        id=ids,
        truth=_commonest(scan.fields["semantic"].astype(int), truth, len(ids)),
        size=[np.linalg.norm(tightest_size(upright[truth == row])) for row in range(len(ids))],
        kind=np.select(list(causes.values()), list(causes), SPLIT),
        allow=np.nan if fine is None else 1.0 * (ceiling(scan, fine) > 0.5),
    )
    return pd.DataFrame(columns)
