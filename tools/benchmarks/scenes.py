"""Labelled scenes of any size, all at one density, so that work grows with the points."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from plyfile import PlyData, PlyElement
from scipy.spatial import KDTree

from harness.generated import join_rooms, squared, unseen_room
from harness.scans import SCANNET, labelled_scan, take, write_prepared
from msta3d.preparation.plan import stamp
from msta3d.structures.scan import Scan

PAPER, PLUS = "msta3d_unet_1xb2-512e_scannet", "msta3d-plus_unet_1xb2-256e_scannet"
ROOM_POINTS = 150_000  # A typical ScanNet room.


def _made_up_labels(xyz: np.ndarray) -> dict:
    instance = 1 + KDTree(np.random.default_rng(0).choice(xyz, 40)).query(xyz)[1]
    return dict(semantic=np.take(SCANNET.class_ids, instance, mode="wrap"), instance=instance)


def resized(room: Scan, points: int) -> Scan:
    """Bring a room to `ROOM_POINTS`, then return a corner of it or a floor of its copies.

    A room with fewer points gains new ones between neighbours.
    """
    rng = np.random.default_rng(0)
    rows = np.resize(rng.permutation(len(room)), ROOM_POINTS)
    dense, new = take(room, rows), slice(len(room), None)
    if count := len(rows[new]):
        others = KDTree(room.xyz).query(room.xyz, 7)[1][rows[new], rng.integers(1, 7, count)]
        dense.xyz[new] += rng.random((count, 1)) * (room.xyz[others] - dense.xyz[new])
    floor = join_rooms([squared(dense)] * math.ceil(points / ROOM_POINTS))
    return take(floor, np.sort(floor.xyz[:, :2].max(1).argsort()[:points]))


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
        version = stamp([self.source] if self.source else [])[:8]
        return self.root / f"{self.name}-{version}-{self.points}"

    @property
    def ply(self) -> Path:
        return self.folder / "scan.ply"

    def room(self) -> Scan:
        """Return the room at its own size. It is grey, and in 40 made-up objects, if need be."""
        scan = labelled_scan(self.source, _made_up_labels) if self.source else unseen_room(0)
        grey = np.full(scan.xyz.shape, 128, np.uint8)
        return replace(scan, rgb=grey) if scan.rgb is None else scan

    def write(self) -> None:
        """Write `folder` and `ply`, unless an earlier run has."""
        if self.ply.exists():
            return
        scan = resized(self.room(), self.points)
        write_prepared(dict(scene=scan), self.folder, PAPER, ["train", "val"])
        columns = [*scan.xyz.T.astype("f4"), *scan.rgb.T]
        records = np.asarray(np.rec.fromarrays(columns, names="x,y,z,red,green,blue"))
        PlyData([PlyElement.describe(records, "vertex")]).write(self.ply)
