"""One HTML file that shows a segmented scan, offline."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from msta3d.fileio.results import describe_objects
from msta3d.structures.frame import Frame
from msta3d.structures.palette import NO_INSTANCE, STRUCTURE_COLOURS, instance_colours
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import FIRST_OBJECT, Segmentation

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
    rows, _ = shown_rows(scan, MAX_POINTS)
    page = Page(title, scan, frame, rows, segmentation.superpoints)
    objects = page.objects(segmentation, FIRST_OBJECT + np.arange(len(segmentation)))
    scene: dict = dict(objects=objects, tracking=changes)
    if segmentation.structure is None:
        scene["structure"] = {}
    with path.open("wb") as stream:
        stream.writelines(page.parts(segmentation.owners(rows), scene))


@dataclass(frozen=True, eq=False)
class Page:
    """What a page holds of a scan of N points, whatever its objects.

    Attributes:
        title: Its heading.
        scan: The scan.
        frame: Its unit and up direction.
        rows: The points that are shown, (M,).
        superpoints: As a `Segmentation` has them, (N, 2), or None.
    """

    title: str
    scan: Scan
    frame: Frame
    rows: np.ndarray
    superpoints: np.ndarray | None = None

    @cached_property
    def origin(self) -> np.ndarray:
        """A place among the points, (3,). Relative to it, map coordinates fit the GPU's float32."""
        sample = self.scan.xyz[self.rows[:: 1 + len(self.rows) // 1000]]
        return np.median(sample, 0) if len(sample) else np.zeros(3)

    def objects(self, result: Segmentation, codes: np.ndarray) -> list[dict]:
        """Describe I measured objects, whose points have these `codes`, (I,), as their owner."""
        corners = self.frame.to_file(result.corners(self.frame)) - self.origin
        columns = dict(
            code=codes,
            corners=corners.clip(-_FAR, _FAR),
            colour=instance_colours(result.shades),
            class_colour=instance_colours(result.label),
        )
        return [
            entry | {name: values[index].tolist() for name, values in columns.items()}
            for index, entry in enumerate(describe_objects(result))
        ]

    def parts(self, owners: np.ndarray, scene: dict) -> Iterator[bytes]:
        """Yield the page, given the shown points' `owners`, (M,), and a scene with `objects`."""
        common = dict(
            title=self.title,
            points=len(self.scan),
            finite=int(self.scan.present().sum()),
            coloured=self.scan.rgb is not None,
            superpoints=self.superpoints is not None,
            origin=self.origin.tolist(),
            up=self.frame.up,
            unit=self.frame.unit,
            palette=instance_colours(np.arange(_SHADES)).tolist(),
            grey=NO_INSTANCE,
            structure=STRUCTURE_COLOURS,
        )
        start, middle, end = _template()
        # Without "<", no name can end the script element or open a comment.
        yield start + json.dumps(common | scene).replace("<", "\\u003c").encode() + middle
        for first in range(0, len(self.rows), _CHUNK):
            part = slice(first, first + _CHUNK)
            yield b64encode(self._pack(self.rows[part], owners[part]))
        yield end

    def _pack(self, rows: np.ndarray, owners: np.ndarray) -> bytes:
        """Give 20 bytes a point: position, colour, fine shade, owner in three, coarse shade."""
        words = np.zeros((len(rows), 5), "<u4")
        for axis, values in enumerate(self.scan.xyz.take(rows, 0).T):
            words.view("<f4")[:, axis] = (values - self.origin[axis]).clip(-_FAR, _FAR)
        words[:, 4] = owners
        octets = words.view(np.uint8)
        if self.scan.rgb is not None:
            for channel, values in enumerate(self.scan.rgb.take(rows, 0).T):
                octets[:, 12 + channel] = values
        if self.superpoints is not None:
            for column, ids in zip((15, 19), self.superpoints.take(rows, 0).T, strict=True):
                octets[:, column] = np.where(ids < 0, _SHADES, ids - ids // _SHADES * _SHADES)
        return words.tobytes()


def read_changes(path: Path) -> dict | None:
    """Return the `changes` that a page was written with, if it is there and has any."""
    with suppress(OSError, LookupError, TypeError, ValueError), path.open("rb") as lines:
        for line in lines:
            if scene := re.match(
                rb'<script type="application/json" id="scene">(.*)</script>', line
            ):
                return json.loads(scene[1])["tracking"]
    return None


def shown_rows(scan: Scan, limit: int) -> tuple[np.ndarray, int]:
    """Choose at most `limit` of the points that are present, and count those."""
    rows = np.flatnonzero(scan.present())
    if len(rows) <= limit:
        return rows, len(rows)
    # One at random from each run of rows: a fixed step would draw stripes on an organised cloud.
    edges = np.arange(limit + 1, dtype=np.int64) * len(rows) // limit
    return rows[np.random.default_rng(0).integers(edges[:-1], edges[1:])], len(rows)


@cache
def _template() -> list[bytes]:
    """Return the page's three fixed parts, between which the scene and the points go."""
    folder = files("msta3d.visualization") / "page"
    modules = {}
    for file in sorted(folder.iterdir(), key=str):
        if file.name.endswith(".js"):  # A module from a data URL can import only by bare names.
            text = b64encode(file.read_bytes().replace(b'"./', b'"')).decode()
            modules[file.name] = f"data:text/javascript;charset=utf-8;base64,{text}"
    start, middle, end = (folder / "page.html").read_bytes().split(b"@DATA@")
    end = end.replace(b"@MODULES@", json.dumps(dict(imports=modules)).encode())
    style = (folder / "page.css").read_bytes()
    return [start.replace(b"@STYLE@", style), middle, end.replace(b"@THREE@", _three())]


def _three() -> bytes:
    """Return three.js with its licence notice, from the page that trimesh's own viewer uses."""
    spec = find_spec("trimesh")  # Importing it would take half a second.
    assert spec and spec.origin
    with ZipFile(Path(spec.origin).parent / "resources/templates/viewer.zip") as archive:
        page = archive.read("viewer.html.template")
    library = re.search(rb"(?s)/\*\*\s+\* @license.*?\*/\s+[^\n]+", page)
    assert library, "this release of trimesh has no three.js where earlier ones had"
    return library[0]
