"""A result as a page and as a picture."""

from pathlib import Path

from msta3d.export.export import Export
from msta3d.structures.frame import turn_up
from msta3d.structures.palette import STRUCTURE_COLOURS, instance_colours
from msta3d.visualization.colours import palette_rows, result_palette
from msta3d.visualization.picture import save_picture
from msta3d.visualization.viewer import shown_rows, write_viewer

_PICTURE_POINTS = 1_000_000


def write_page(path: Path, export: Export) -> None:
    write_viewer(path, path.stem, export.scan, export.result, export.frame, export.changes)


def write_picture(path: Path, export: Export) -> None:
    scan, result = export.scan, export.result
    rows, _ = shown_rows(scan, _PICTURE_POINTS)
    panels = {} if scan.rgb is None else {"Scan": scan.rgb[rows]}
    panels["Objects"] = result_palette(result)[palette_rows(result, rows)]
    if export.truth is not None:
        panels["Truth"] = instance_colours(export.truth[rows])
    legend = None if result.structure is None else STRUCTURE_COLOURS
    save_picture(path, scan.xyz[rows] @ turn_up(export.frame.up).T, panels, legend)
