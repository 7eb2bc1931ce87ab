"""Labelled scenes of any size, all at one density, so that work grows with the points."""

import io
import math
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement
from scipy.spatial import KDTree

from msta3d.apis.configs import config_path
from msta3d.fileio.scans import read_scan
from msta3d.preparation import plan
from msta3d.preparation.writer import write_dataset
from msta3d.structures.label_sets import label_set
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room

PAPER, PLUS = "msta3d_unet_1xb2-512e_scannet", "msta3d-plus_unet_1xb2-256e_scannet"
ROOM_POINTS = 150_000  # A typical ScanNet room.
WALL = 0.15  # Metres between two rooms.


def labelled_scan(path: Path) -> Scan:
    """Read a scan. One without `semantic` and `instance` is cut into 40 made-up objects."""
    scan = read_scan(path)
    rows = np.isfinite(scan.xyz).all(1)
    xyz = scan.xyz[rows] * scan.metres()
    rgb = np.full(xyz.shape, 128, np.uint8) if scan.rgb is None else scan.rgb[rows]
    if scan.fields.keys() >= {"semantic", "instance"}:
        semantic, instance = (scan.fields[k][rows].astype(int) for k in ("semantic", "instance"))
    else:
        instance = 1 + KDTree(np.random.default_rng(0).choice(xyz, 40)).query(xyz)[1]
        semantic = np.take(label_set("scannet").class_ids, instance, mode="wrap")
    return Scan(xyz, rgb, fields=dict(semantic=semantic, instance=instance))


def unseen_room(number: int) -> Scan:
    """Return a generated room that no generated split holds."""
    return generate_room([number, 2**31, 2**31, 1])


def squared(room: Scan) -> Scan:
    """Turn a room's walls along x and y, and move its corner to the origin."""
    plan = room.xyz[:, 0] + 1j * room.xyz[:, 1]
    turns = np.exp(1j * np.radians(np.arange(90)))
    turned = turns[:, None] * plan[::20]
    plan *= turns[(np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).argmin()]
    xyz = np.c_[plan.real - plan.real.min(), plan.imag - plan.imag.min(), room.xyz[:, 2]]
    return Scan(xyz, room.rgb, fields=room.fields)


def join_rooms(rooms: list[Scan]) -> Scan:
    """Put `squared` rooms wall to wall, in rows."""
    side, corner, parts = math.ceil(len(rooms) ** 0.5), np.zeros(3), []
    for start in range(0, len(rooms), side):
        for room in rooms[start : start + side]:
            parts.append(room.xyz + corner)
            corner[0] = parts[-1][:, 0].max() + WALL
        corner[:2] = 0, max(part[:, 1].max() for part in parts[start:]) + WALL
    ids = [room.fields["instance"] for room in rooms]
    firsts = np.cumsum([0, *map(np.max, ids[:-1])])
    fields = dict(
        semantic=np.concatenate([room.fields["semantic"] for room in rooms]),
        instance=np.concatenate([i + (i > 0) * at for i, at in zip(ids, firsts, strict=True)]),
    )
    return Scan(np.concatenate(parts), np.concatenate([r.rgb for r in rooms]), fields=fields)


def _take(scan: Scan, rows: np.ndarray) -> Scan:
    return Scan(scan.xyz[rows], scan.rgb[rows], fields={k: v[rows] for k, v in scan.fields.items()})


def resized(room: Scan, points: int) -> Scan:
    """Bring a room to `ROOM_POINTS`, then return a corner of it or a floor of its copies.

    A room with fewer points gains new ones between neighbours.
    """
    rng = np.random.default_rng(0)
    rows = np.resize(rng.permutation(len(room)), ROOM_POINTS)
    dense, new = _take(room, rows), slice(len(room), None)
    if count := len(rows[new]):
        others = KDTree(room.xyz).query(room.xyz, 7)[1][rows[new], rng.integers(1, 7, count)]
        dense.xyz[new] += rng.random((count, 1)) * (room.xyz[others] - dense.xyz[new])
    floor = join_rooms([squared(dense)] * math.ceil(points / ROOM_POINTS))
    return _take(floor, np.sort(floor.xyz[:, :2].max(1).argsort()[:points]))


@dataclass(frozen=True)
class Scene:
    """So many `points` made from the scan at `source`, or from a generated room, under `root`."""

    source: Path | None
    points: int
    root: Path

    @property
    def name(self) -> str:
        return self.source.stem if self.source else "generated"

    @property
    def folder(self) -> Path:
        """A prepared dataset of this one scene."""
        version = plan.stamp([self.source] if self.source else [])[:8]
        return self.root / f"{self.name}-{version}-{self.points}"

    @property
    def ply(self) -> Path:
        return self.folder / "scan.ply"

    def write(self) -> None:
        """Write `folder` and `ply`, unless an earlier run has."""
        if self.ply.exists():
            return
        scan = resized(labelled_scan(self.source) if self.source else unseen_room(0), self.points)
        scene = plan.Scene(Scan(scan.xyz, scan.rgb), **scan.fields)
        dataset = plan.Plan("scannet", label_set("scannet"))
        dataset.add("scene", plan.Job(lambda: scene, ""), ["train", "val"])
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            write_dataset(dataset, self.folder, config_path(PAPER), workers=1)
        columns = [*scan.xyz.T.astype("f4"), *scan.rgb.T]
        records = np.asarray(np.rec.fromarrays(columns, names="x,y,z,red,green,blue"))
        PlyData([PlyElement.describe(records, "vertex")]).write(self.ply)
