"""The tables and pictures of `measure.py masks`. Each takes the `Tally` of each scan's file."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.scans import true_objects
from measures.mask_scores import ALL, FOUND, KINDS, TAKEN, Tally, measures, spread
from msta3d.structures.frame import Frame, turn_up
from msta3d.structures.palette import NO_INSTANCE, instance_colours
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.synthetic.core.furniture import Label
from msta3d.visualization.colours import palette_rows, result_palette
from msta3d.visualization.picture import save_picture

Tallies = dict[Path, Tally]
SIZES = {0.6: "Under 0.6 m", 1.2: "0.6 to 1.2 m", 2: "1.2 to 2 m", np.inf: "Over 2 m"}
KIND_COLOURS = dict(
    zip(KINDS, [(0, 158, 115), (213, 94, 0), (0, 114, 178), (240, 228, 66)], strict=True)
)
_CLASSES = {label.value: label.name.lower().replace("_", " ") for label in Label}


def room_of(path: Path) -> str:
    """Return the name that all scans of a room share: ScanNet's without the scan's number."""
    return re.sub(r"^(scene\d{4})_\d\d$", r"\1", path.stem)


def source_of(path: Path) -> str:
    """Return a scan's folder and the first word of its name, which stand for its scanner."""
    word = re.split(r"[\W_]", path.stem)[0].rstrip("0123456789")
    return f"{path.parent.name}/{word}"


def with_spread(measure: Callable[[list], dict], scans: dict[Path, Any], draws: int) -> dict:
    """Return each measure of some scans as text, with its `spread` over their rooms."""
    values = measure(list(scans.values()))
    spreads = spread(measure, list(scans.values()), list(map(room_of, scans)), draws)
    return {
        name: " ± ".join(f"{v:.3f}" for v in (value, spreads.get(name)) if pd.notna(v))
        for name, value in values.items()
    }


def by_source(tallies: dict[Path, Any]) -> dict[str, dict[Path, Any]]:
    """Return all scans as one group and then, if they have several sources, each source's."""
    groups: dict[str, dict] = {}
    for path, one in tallies.items():
        groups.setdefault(source_of(path), {})[path] = one
    return {"All": tallies} | (groups if len(groups) > 1 else {})


def measure_rows(columns: dict[str, Tallies], draws: int) -> list[dict]:
    """Return a row for each measure, with a column for each group of scans."""
    rows: dict[str, dict] = {}
    for title, tallies in columns.items():
        counts = {"Scans": len(tallies), "Rooms": len(set(map(room_of, tallies)))}
        counts["True objects"] = sum(len(one.objects) for one in tallies.values())
        for name, cell in (counts | with_spread(measures, tallies, draws)).items():
            rows.setdefault(name, dict(Measure=name))[title] = cell
    return list(rows.values())


def miss_rows(tallies: Tallies) -> dict[str, list[dict]]:
    """Return what became of the true objects, by source, by size and by class."""
    objects = _joined(tallies, "objects")
    sizes = pd.cut(objects["size"], [-1, *SIZES], labels=list(SIZES.values()))
    classes = objects.groupby(objects.truth.map(_class_name))
    groups = {
        "Source": [(name, _joined(part, "objects")) for name, part in by_source(tallies).items()],
        "Size": list(objects.groupby(sizes, observed=True)),
        "Class": sorted(classes, key=lambda group: -len(group[1])),
    }
    return {
        title: [
            {title: name, "Objects": len(part), "Recall": (part.kind == FOUND).mean()}
            | {kind: (part.kind == kind).sum() for kind in KINDS}
            | {"Superpoints allow": part.allow.mean()}
            for name, part in parts
        ]
        for title, parts in groups.items()
    }


def name_rows(tallies: Tallies) -> list[dict]:
    """Return how often each name is right, of the objects that lie mostly on annotated points."""
    rows = []
    for name, given in _joined(tallies, "names").groupby("name"):
        row, truth = {"Name": name, "Given": len(given)}, given.truth[given.truth > 0]
        if meant := given.meant.iloc[0]:
            right, classes = truth.isin(meant), " or ".join(map(_class_name, meant))
            row |= {"NYU40": classes, "Annotated": len(truth), "Right": right.sum()}
            row["Share"], truth = right.mean(), truth[~right]
        others = truth.value_counts().head(3).items()
        rows.append(row | {"Else mostly": ", ".join(f"{n} {_class_name(k)}" for k, n in others)})
    return rows


def scan_row(path: Path, result: Segmentation, one: Tally) -> dict:
    """Return a scan's own figures."""
    values = measures([one])
    return {
        "Scan": f"{path.parent.name}/{path.name}",
        "Points": len(result.instance),
        "Objects": len(result),
        "Points in them": (result.instance >= 0).mean(),
        "True objects": len(one.objects),
        "AP50": values[f"{ALL}, AP50"],
        "Taken": values[TAKEN],
    }


def worst(tallies: Tallies) -> list[Path]:
    """Return each room's scan with the most missed objects, the worst first."""
    rooms: dict[str, Path] = {}
    for path in sorted(tallies, key=lambda path: -(tallies[path].objects.kind != FOUND).sum()):
        rooms.setdefault(room_of(path), path)
    return list(rooms.values())


def draw(path: Path, scan: Scan, result: Segmentation, one: Tally) -> None:
    """Draw a scan's colours, its true objects, the result and the kinds of miss side by side."""
    truth, kinds = true_objects(scan), np.full((len(scan), 3), NO_INSTANCE, np.uint8)
    for number, kind in zip(one.objects.id, one.objects.kind, strict=True):
        kinds[truth == number] = KIND_COLOURS[kind]
    labelled = len(one.objects) > 0
    panels = dict(
        Scan=scan.rgb,
        Truth=instance_colours(truth) if labelled else None,
        Result=result_palette(result)[palette_rows(result, slice(None))],
        Misses=kinds if labelled else None,
    )
    shown = {title: colours for title, colours in panels.items() if colours is not None}
    xyz = scan.xyz @ turn_up((result.frame or Frame()).up).T
    save_picture(
        path, xyz, shown, KIND_COLOURS if labelled else None, (truth >= 0) | (result.instance >= 0)
    )


def _joined(tallies: Tallies, table: str) -> pd.DataFrame:
    return pd.concat([getattr(one, table) for one in tallies.values()], ignore_index=True)


def _class_name(number: int) -> str:
    return _CLASSES.get(number, str(number))
