"""What became of a user's labels: all that is not trained on and scored is counted."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import numpy as np
from rich.table import Table

from msta3d.geometry.conditioning import Conditioned
from msta3d.preparation.plan import Records
from msta3d.preparation.sources.own_labels import in_order, is_void
from msta3d.structures.errors import some
from msta3d.structures.label_sets import LabelSet

LEAST_POINTS = 100  # The metric's default.
_LOSSES = dict(
    absent="Labelled points left out, since they are not finite or their file hides them",
    stray="Labelled points left out as strays",
    merged="Labelled points that were merged with a point of another object, and took its label",
    dropped="Instances that have no point but those left out",
    thinned="Instances lost in merging and thinning",
    small=f"Instances of under {LEAST_POINTS} points, which AP leaves out",
    faint="Instances that fill no superpoint by more than half, and so are not learnt",
)


def count_losses(
    points: Conditioned, given: np.ndarray, carried: np.ndarray, fine: np.ndarray
) -> dict[str, int]:
    """Count what conditioning and superpoints cost a scene, by the keys of `_LOSSES`.

    Args:
        points: The scan's N points as M.
        given: Their instances, (N,): from 1, or -1 for a class alone, or 0 for void.
        carried: The same of the M points, (M,).
        fine: The fine superpoints of those, (M,).
    """
    labelled, present, used = given != 0, points.scan.present(), points.rows >= 0
    before, left, after = ({*np.unique(ids)} - {-1, 0} for ids in (given, given[used], carried))
    sizes = np.bincount(fine)
    shares, counts = np.unique(carried * len(sizes) + fine, return_counts=True)
    learnt = shares[2 * counts > sizes[shares % len(sizes)]] // len(sizes)
    losses = dict(
        absent=(labelled & ~present).sum(),
        stray=(labelled & present & ~used).sum(),
        merged=(labelled & used & (carried[points.rows] != given)).sum(),
        dropped=len(before - left),
        thinned=len(left - after),
        small=(np.unique(carried[carried > 0], return_counts=True)[1] < LEAST_POINTS).sum(),
        faint=len(after.difference(learnt)),
    )
    return {key: int(count) for key, count in losses.items() if count}


def count_labels(scenes: Iterable[Mapping[tuple[str, str], int]]) -> tuple[Counter, Counter]:
    """Return the instances and the points by label, from scenes' points by label and id."""
    instances: Counter = Counter()
    points: Counter = Counter()
    for scene in scenes:
        for (label, instance), count in scene.items():
            instances[label] += bool(instance)
            points[label] += count
    return instances, points


def void_notes(
    scenes: list[Mapping[tuple[str, str], int]], names: Collection[str], ignored: set[str]
) -> list[str]:
    """Count the labels that make no instance, given the label keys that have class `names`."""
    instances, points = count_labels(scenes)
    causes: dict[str, list[str]] = {}
    for label in in_order(points):
        if label.casefold() not in names:
            cause = (
                "--ignore lists them" if is_void(label, ignored) else "--classes leaves them out"
            )
            cause = "they are negative or empty" if is_void(label, ()) else cause
            causes.setdefault(cause, []).append(label)
    notes = []
    for cause, labels in causes.items():
        keys = {label.casefold() for label in labels}
        lost, size = (
            sum(n for v, n in c.items() if v.casefold() in keys) for c in (instances, points)
        )
        values = some((label or "(empty)" for label in labels), 20)
        notes.append(f"Void, since {cause}: {values} ({lost:,} instances, {size:,} points).")
    _, loose = count_labels({p: n for p, n in scene.items() if not p[1]} for scene in scenes)
    if items := [f"{v} ({n:,})" for v, n in loose.most_common() if v.casefold() in names]:
        notes.append(
            f"Points with a class but no instance id, which count as background: {some(items, 20)}."
        )
    return notes


def report(labels: LabelSet, kept: Collection[str], splits: Records, notes: list[str]) -> Table:
    """Return the table of classes, and add notes on the scenes' colour and their losses.

    A class that is only `kept` from the starter has no row.
    """
    facts = {name: r["facts"] for ready in splits.values() for name, r in ready.items()}
    colours = Counter(scene["colour"] for scene in facts.values())
    names = {"colour": "the scan's own", None: "none, so grey"}
    names |= {field: f"'{field}' as grey" for field in colours.keys() - names.keys()}
    kinds = (f"{names[key]} ({n} scene{'s' * (n > 1)})" for key, n in colours.most_common())
    notes.append(f"Colour: {'; '.join(kinds)}.")
    for key, title in _LOSSES.items():
        if counts := {name: n for name, scene in facts.items() if (n := scene["losses"].get(key))}:
            notes.append(f"{title}: {sum(counts.values()):,} (in {some(counts, 4)}).")
    return _class_table(labels, kept, splits)


def _class_table(labels: LabelSet, kept: Collection[str], splits: Records) -> Table:
    instances = [
        Counter(raw for record in ready.values() for raw, _ in record["objects"])
        for ready in splits.values()
    ]
    points: Counter = Counter()
    for ready in splits.values():
        for record in ready.values():
            points.update(dict(record["class_points"]))
    table = Table("class", *(f"{split} instances" for split in splits), "points", "", box=None)
    table.columns[0].overflow = "fold"
    for raw, name in zip(labels.class_ids, labels.classes, strict=True):
        if name in kept and not points[raw]:
            continue
        counts = [count[raw] for count in instances]
        lacking = [split for split, count in zip(splits, counts, strict=True) if not count]
        remark = f"none in {some(lacking)}" if any(counts) else "no instances"
        table.add_row(name, *map(str, counts), str(points[raw]), remark if lacking else "")
    table.add_row("(void)", *[""] * len(splits), str(points[0]))
    return table
