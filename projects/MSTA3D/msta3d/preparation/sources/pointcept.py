"""The benchmarks in Pointcept's folders, `SPLIT/SCENE/*.npy`, whose labels are class indices."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msta3d.fileio.scans import read_scan
from msta3d.preparation.plan import Scene
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import label_set
from msta3d.structures.scan import Scan

# Raw ids for an object whose class is not the benchmark's, which these folders do not tell:
# NYU40's "otherprop", and the first id after those of ScanNet's label table.
_OTHER_NYU40, OTHER_SCANNET200 = 40, 1358
_CEILING_NYU40, _CEILING_SCANNET200 = 22, 41


def load_scannet(folder: Path, labelled: bool, scannet200: bool) -> Scene:
    """Read a scan of ScanNet, with the raw ids of ScanNet200 or else NYU40's."""
    scene = Scene(read_scan(folder), extra={"axis_align_matrix": np.eye(4).tolist()})
    if not labelled:
        return scene
    scan = scene.scan
    ids20 = sorted({1, 2, *label_set("scannet").class_ids})  # With wall and floor.
    ids200 = sorted({1, 3, *label_set("scannet200").class_ids})
    scene.instance = _instances(folder, scan)
    if scannet200:
        semantic = _raw_ids(folder, scan, "segment200", ids200, OTHER_SCANNET200)
    else:
        semantic = _raw_ids(folder, scan, "segment20", ids20, _OTHER_NYU40)
        # A ceiling is not among the 20 classes, and must not be scored as an object.
        if "segment200" in scan.fields:
            ceiling = scan.fields["segment200"] == ids200.index(_CEILING_SCANNET200)
            semantic[ceiling] = _CEILING_NYU40
    scene.semantic = np.where(scene.instance > 0, semantic, 0)
    return scene


def load_s3dis(folder: Path) -> Scene:
    """Read a room of S3DIS, with its minimum at the origin."""
    scan = read_scan(folder)
    scan.xyz -= scan.xyz.min(0)
    semantic = _raw_ids(folder, scan, "segment", label_set("s3dis").class_ids, -1)
    return Scene(scan, semantic, _instances(folder, scan))


def _indices(folder: Path, scan: Scan, name: str) -> np.ndarray:
    """Return an array of labels, (N,), with -1 for none."""
    values = scan.fields.get(name)
    if values is None or values.dtype.kind not in "iu":
        raise InputError(f"{folder}: no {name}.npy with a whole number for each point")
    return values.astype(np.int64).clip(min=-1)


def _instances(folder: Path, scan: Scan) -> np.ndarray:
    return _indices(folder, scan, "instance") + 1


def _raw_ids(folder: Path, scan: Scan, name: str, ids: Sequence[int], other: int) -> np.ndarray:
    """Return each point's raw id, (N,): the one of `ids` at its index, or `other` without one."""
    indices = _indices(folder, scan, name)
    if indices.max() >= len(ids):
        raise InputError(f"{folder / name}.npy: {indices.max()} is no index of {len(ids)} classes")
    return np.array([*ids, other])[indices]
