"""One HTML file that shows a segmented scan, offline."""

import json
import re
from base64 import b64encode
from functools import cache
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from msta3d.fileio.results import describe_objects
from msta3d.structures.frame import Frame
from msta3d.structures.palette import NO_INSTANCE, STRUCTURE_COLOURS, instance_colours
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.visualization.colours import palette_rows

MAX_POINTS = 2_000_000
_CHUNK = 3 * 2**12  # A multiple of 3, so that pieces of base64 join without padding.
_SHADES = 255  # Superpoints take turns at so many colours.
_FAR = 1e30


def write_viewer(
    path: Path,
    title: str,
    scan: Scan,
    segmentation: Segmentation,
    frame: Frame,
    changes: dict | None = None,
) -> None:
    """Write the page. Of more than `MAX_POINTS` points it holds that many, and says so."""
    rows, finite = shown_rows(scan, MAX_POINTS)
    # Relative to a point among them, map coordinates fit the GPU's float32.
    sample = scan.xyz[rows[:: 1 + len(rows) // 1000]]
    origin = np.median(sample, 0) if len(rows) else np.zeros(3)
    shades = max(len(segmentation.classes), _SHADES)
    scene = dict(
        title=title,
        points=len(scan),
        finite=finite,
        coloured=scan.rgb is not None,
        superpoints=segmentation.superpoints is not None,
        origin=origin.tolist(),
        up=frame.up,
        unit=frame.unit,
        objects=describe_objects(segmentation),
        corners=(frame.to_file(segmentation.corners(frame)) - origin).clip(-_FAR, _FAR).tolist(),
        palette=instance_colours(np.arange(shades)).tolist(),
        colours=instance_colours(segmentation.shades).tolist(),
        grey=NO_INSTANCE,
        structure={} if segmentation.structure is None else STRUCTURE_COLOURS,
        tracking=changes,
    )
    start, middle, end = _template()
    with path.open("wb") as stream:
        # Without "<", no name can end the script element or open a comment.
        stream.writelines([start, json.dumps(scene).replace("<", "\\u003c").encode(), middle])
        for first in range(0, len(rows), _CHUNK):
            stream.write(b64encode(_pack(scan, segmentation, rows[first : first + _CHUNK], origin)))
        stream.write(end)


def shown_rows(scan: Scan, limit: int) -> tuple[np.ndarray, int]:
    """Choose at most `limit` of the points that are present, and count those."""
    rows = np.flatnonzero(scan.present())
    if len(rows) <= limit:
        return rows, len(rows)
    # One at random from each run of rows: a fixed step would draw stripes on an organised cloud.
    edges = np.arange(limit + 1, dtype=np.int64) * len(rows) // limit
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])], len(rows)


def _pack(scan: Scan, segmentation: Segmentation, rows: np.ndarray, origin: np.ndarray) -> bytes:
    """Give 20 bytes a point: position, colour, fine shade, palette row in three, coarse shade."""
    words = np.zeros((len(rows), 5), "<u4")
    for axis, values in enumerate(scan.xyz.take(rows, 0).T):
        words.view("<f4")[:, axis] = (values - origin[axis]).clip(-_FAR, _FAR)
    words[:, 4] = palette_rows(segmentation, rows)
    octets = words.view(np.uint8)
    if scan.rgb is not None:
        for channel, values in enumerate(scan.rgb.take(rows, 0).T):
            octets[:, 12 + channel] = values
    if segmentation.superpoints is not None:
        for column, ids in zip((15, 19), segmentation.superpoints.take(rows, 0).T, strict=True):
            octets[:, column] = np.where(ids < 0, _SHADES, ids - ids // _SHADES * _SHADES)
    return words.tobytes()


@cache
def _template() -> list[bytes]:
    """Return the page's three fixed parts, between which the scene and the points go."""
    folder = files("msta3d.visualization")
    parts = (folder / "viewer.html").read_bytes().split(b"@DATA@")
    script = (folder / "viewer.js").read_bytes()
    parts[2] = parts[2].replace(b"@VIEWER@", script).replace(b"@THREE@", _three())
    return parts


def _three() -> bytes:
    """Return three.js with its licence notice, from the page that trimesh's own viewer uses."""
    spec = find_spec("trimesh")  # Importing it would take half a second.
    assert spec and spec.origin
    with ZipFile(Path(spec.origin).parent / "resources/templates/viewer.zip") as archive:
        page = archive.read("viewer.html.template")
    library = re.search(rb"(?s)/\*\*\s+\* @license.*?\*/\s+[^\n]+", page)
    assert library, "this release of trimesh has no three.js where earlier ones had"
    return library[0]
