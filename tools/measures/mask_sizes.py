"""How true the objects' sizes are, and whether they outlast a turn, a unit and an up axis."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.scans import true_objects
from measures.mask_checks import Segment, turned
from measures.mask_scores import crossed, ious, tightest_size
from measures.mask_tables import with_spread
from msta3d.structures.frame import Frame, turn_up
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

SAME = 0.7  # The IoU from which two sets of points are one object.
FOOT = 0.3048


def in_feet(segment: Segment, scan: Scan, up: np.ndarray) -> Segmentation:
    return segment(replace(scan, xyz=scan.xyz / FOOT, unit=(FOOT,) * 3))


def with_y_up(segment: Segment, scan: Scan, up: np.ndarray) -> Segmentation:
    return segment(replace(scan, xyz=np.roll(scan.xyz @ turn_up(up).T, -1, 1), up=(0, 1, 0)))


def size_pairs(instance: np.ndarray, size: np.ndarray | None, other: Segmentation) -> np.ndarray:
    """Return both sizes, (P, 2, 3), of those of I objects, (N,) and (I, 3), that `other` has."""
    assert size is not None and other.size is not None
    table = crossed(instance, other.instance, (len(size), len(other)))
    rows, columns = np.nonzero(ious(table) >= SAME)
    return np.stack([size[rows], other.size[columns]], 1)


def differences(scans: list[np.ndarray]) -> dict[str, float]:
    """Pool what `size_pairs` gives for each scan. Lengths are in metres."""
    first, second = (pd.DataFrame(sizes) for sizes in np.concatenate(scans).swapaxes(0, 1))
    worst = (first - second).abs().max(axis=1)
    return {
        "Worst side, median": worst.median(),
        "Worst side, 90%": worst.quantile(0.9),
        "Change of the median size": (first.median() - second.median()).abs().max(),
    }


def size_rows(
    segment: Segment, scans: dict[Path, Scan], results: dict[Path, Segmentation], draws: int
) -> list[dict]:
    """Compare the sizes in turned scans with the truth's, and those in other files with these."""
    pairs: dict[str, dict[Path, np.ndarray]] = {}
    for path, scan in scans.items():
        result, truth = results[path], true_objects(scan)
        up, ids = np.array((result.frame or Frame()).up), pd.Index(np.unique(truth[truth >= 0]))
        upright, spun = scan.xyz @ turn_up(up).T, turned(segment, scan, up)
        true = np.reshape([tightest_size(upright[truth == number]) for number in ids], (-1, 3))
        truths, own = (ids.get_indexer(truth), true), (result.instance, result.size)
        for name, (first, second) in {
            "Turned, against the truth": (truths, spun),
            "Turned, against as it lies": (own, spun),
            "In feet, against metres": (own, in_feet(segment, scan, up)),
            "With y up, against as it lies": (own, with_y_up(segment, scan, up)),
        }.items():
            pairs.setdefault(name, {})[path] = size_pairs(*first, second)
    return [
        {"Sizes": name, "Objects": sum(map(len, found.values()))}
        | with_spread(differences, found, draws)
        for name, found in pairs.items()
    ]
