"""What `msta3d segment --empty-room` keeps of the true building and of the true furniture."""

from pathlib import Path

import numpy as np

from harness.scans import CEILING, FLOOR, WALL, labelled_scan
from harness.tables import markdown
from measures.mask_tables import with_spread
from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.structures.errors import InputError
from msta3d.synthetic.core.furniture import Label

Counts = dict[str, tuple[int, int]]


def kept_points(semantic: np.ndarray, kept: np.ndarray) -> Counts:
    """Count each group's kept points and all its points, given NYU40 ids and a mask, each (N,).

    Unannotated points are in no group, and nor is "otherstructure", such as stairs and radiators.
    """
    shell = np.isin(semantic, (WALL, FLOOR, CEILING))
    openings = np.isin(semantic, (Label.DOOR, Label.WINDOW))
    furniture = ~shell & ~openings & ~np.isin(semantic, (0, Label.OTHER_STRUCTURE))
    groups = {"Wall, floor and ceiling": shell, "Furniture": furniture}
    groups["Doors and windows"] = openings
    return {name: ((rows & kept).sum(), rows.sum()) for name, rows in groups.items()}


def shares(scans: list[Counts]) -> dict[str, float]:
    totals = {name: np.sum([counts[name] for counts in scans], 0) for name in scans[0]}
    return {name: part / whole if whole else np.nan for name, (part, whole) in totals.items()}


def main(paths: list[Path], checkpoint: str, passes: int | None, draws: int) -> None:
    inferencer, ways = MSTA3DInferencer(weights=checkpoint), {}
    for path in paths:
        scan = labelled_scan(path, optional=["instance"])
        (result,) = inferencer(scan, passes=passes)["predictions"]
        if result.building is None:
            raise InputError(f"{checkpoint}: the model knows no walls and floors")
        masks = {"--empty-room": result.building >= 0, "All outside objects": result.instance < 0}
        masks["`structure` alone"] = result.structure >= 0
        for way, kept in masks.items():
            ways.setdefault(way, {})[path] = kept_points(scan.fields["semantic"], kept)
    print(markdown([{"Kept by": way, **with_spread(shares, ways[way], draws)} for way in ways]))
    scans = ways["--empty-room"]
    print(markdown([{"Scan": path.name, **shares([scans[path]])} for path in paths]))
