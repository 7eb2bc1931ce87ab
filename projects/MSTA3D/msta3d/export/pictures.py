"""A result as a page, as a picture and as plans."""

from pathlib import Path

import numpy as np

from msta3d.export.export import Export
from msta3d.fileio.results import describe_storeys, storey_text
from msta3d.geometry.floors import HEADROOM
from msta3d.geometry.storeys import find_storeys, square_turn, turned
from msta3d.geometry.surface import Surface
from msta3d.structures.errors import printable
from msta3d.structures.label_sets import BUILT_IN, CEILING, FLOOR
from msta3d.structures.palette import STRUCTURE_COLOURS, instance_colours
from msta3d.structures.segmentation import members
from msta3d.visualization.colours import palette_rows, result_palette
from msta3d.visualization.picture import save_picture
from msta3d.visualization.plan import Drawn, save_plan
from msta3d.visualization.viewer import write_viewer

_PICTURE_POINTS = 1_000_000


def write_page(path: Path, export: Export) -> None:
    write_viewer(path, path.stem, export.scan, export.result, export.frame, export.changes)


def write_picture(path: Path, export: Export) -> None:
    """Draw the scan beside its objects. Several storeys stand side by side."""
    scan, result, surface = export.scan, export.result, export.surface
    instance, parts = surface.labels(result)
    rows = np.flatnonzero(parts != CEILING) if (parts != CEILING).any() else np.arange(len(parts))
    if len(rows) > _PICTURE_POINTS:
        rows = np.random.default_rng(0).choice(rows, _PICTURE_POINTS, replace=False)
    panels = {} if scan.rgb is None else {"Scan": surface.colours()[rows]}
    shades = surface.spread(result, lambda labelled: palette_rows(labelled, slice(None)))
    panels["Objects"] = result_palette(result)[shades[rows]]
    if export.truth is not None:
        panels["Truth"] = instance_colours(surface.carry(export.truth)[rows])
    shown = () if result.structure is None else ("wall", "floor")
    legend = {name: STRUCTURE_COLOURS[name] for name in shown}
    furniture = instance >= 0 if result.building is None else parts < 0
    in_sight = (parts == FLOOR) | (furniture & ~_overhead(instance, surface))
    xyz = _side_by_side(surface.xyz[rows], *(values[rows] for values in surface.floors))
    save_picture(path, xyz, panels, legend, in_sight[rows])


def write_plans(folder: Path, export: Export) -> None:
    """Draw a plan of each storey."""
    result, surface = export.result, export.surface
    assert result.storey is not None and result.size is not None
    (instance, parts), figures = surface.labels(result), describe_storeys(result)
    colours, overhead = instance_colours(result.shades), _overhead(instance, surface)
    objects = []
    for index, rows in enumerate(members(instance, len(result))):
        if len(rows):
            name = result.class_name(index) or "unnamed"
            named = name not in ("object", "unnamed")
            name = "door or window" if parts[rows[0]] == BUILT_IN and not named else name
            listed = result.object_ids[index], printable(name)[:30], named, result.size[index]
            drawn = Drawn(*listed, colours[index], surface.xyz[rows], overhead[rows[0]])
            objects.append((result.storey[index], drawn))
    folder.mkdir()
    for number, storey in enumerate(find_storeys(surface, result)):
        title = storey_text(figures[number]) if figures else f"Storey {number}"
        title = f"{printable(export.source.name):.70}\n{title}" if export.source else title
        own = [drawn for home, drawn in objects if home == number]
        save_plan(folder / f"storey_{number}.png", title, storey, own)


def _overhead(instance: np.ndarray, surface: Surface) -> np.ndarray:
    """Tell which of M points are above a door's height, with all of their object, as lamps are."""
    high = surface.xyz[:, 2] - surface.floors.z > HEADROOM
    return high & ((instance < 0) | ~np.isin(instance, instance[~high]))


def _side_by_side(xyz: np.ndarray, storey: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Lay the storeys of M points on one level, in rows, given the z of each point's floor."""
    if (count := storey.max(initial=0) + 1) == 1:
        return xyz
    xy = turned(xyz, square_turn(xyz[:, :2]))
    step = np.ptp(np.percentile(xy, (1, 99), 0), axis=0) + 3
    row, column = np.divmod(storey.clip(0), int(np.ceil(count**0.5)))
    return np.c_[xy + np.c_[column, row] * step, xyz[:, 2] - floor]
