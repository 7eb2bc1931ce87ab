"""How well objects are selected with a few clicks, each where the mask is most deeply wrong."""

from pathlib import Path
from time import perf_counter

import numpy as np

from harness.scans import labelled_scan, true_objects
from harness.tables import markdown
from measures.mask_tables import by_source, with_spread
from msta3d import PromptedInferencer
from msta3d.apis.requests import Encoded
from msta3d.ops.clicks import error_depths

SHOWN = (1, 2, 3, 5, 10)


def select(
    finder: PromptedInferencer, room: Encoded, truth: np.ndarray, rounds: int
) -> tuple[list[float], list[float]]:
    """Return the IoU with `truth`, (N,) bool, after each click, and the seconds that each took."""
    scan, mask = room.item.points.scan, np.zeros_like(truth)
    xyz, add, remove, ious, times = room.item.frame.to_model(scan.xyz), [], [], [], []
    for _ in range(rounds):
        if (depths := error_depths(xyz, mask, truth) * (room.item.points.rows >= 0)).any():
            (add if truth[row := depths.argmax()] else remove).append(scan.xyz[row])
            start = perf_counter()
            mask = finder.find(room, click=add[0], add=add[1:], remove=remove).instance == 0
            times.append(perf_counter() - start)
        ious.append((mask & truth).sum() / (mask | truth).sum())
    return ious, times


def mean_ious(scans: list[np.ndarray]) -> dict[str, float]:
    means = np.concatenate(scans).mean(0)
    return {f"IoU after {count}": means[count - 1] for count in SHOWN if count <= len(means)}


def main(paths: list[Path], checkpoint: str, rounds: int, draws: int) -> None:
    finder, ious, rows = PromptedInferencer(weights=checkpoint, device="cpu"), {}, []
    for path in paths:
        scan = labelled_scan(path)
        objects, room = true_objects(scan), finder.encode(scan)
        truths = (objects == number for number in np.unique(objects[objects >= 0]))
        own, times = zip(*(select(finder, room, truth, rounds) for truth in truths), strict=True)
        ious[path], (first, *others) = np.array(own), 1000 * np.concatenate(times)
        row = {"Scan": path.name, "Points": len(scan), **mean_ious([ious[path]]), "First ms": first}
        rows.append(row | {"Median ms": np.median(others), "95% ms": np.percentile(others, 95)})
    print(markdown(rows))
    groups = by_source(ious).items()
    print(
        markdown(
            [
                {
                    "Scans": name,
                    "Objects": sum(map(len, own.values())),
                    **with_spread(mean_ious, own, draws),
                }
                for name, own in groups
            ]
        )
    )
