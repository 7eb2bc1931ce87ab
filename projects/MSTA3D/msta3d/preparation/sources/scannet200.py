"""ScanNet200 as a source: ScanNetV2's scans, with the finer classes of its label table."""

import numpy as np

from msta3d.fileio.folders import visible
from msta3d.preparation.folder import POINTS, SEMANTIC, Folder
from msta3d.preparation.plan import Plan, Run
from msta3d.preparation.sources.pointcept import OTHER_SCANNET200
from msta3d.preparation.sources.scannet import LARGEST_NYU40, Place, add_scans
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import label_set


def plan(run: Run, splits: Place = None, label_table: Place = None) -> Plan:
    """Plan from a release, a part of one, Pointcept's folders or a prepared folder."""
    for folder in map(Folder, (run.source, run.out)):
        _refuse_coarse_labels(folder)
    base = "msta3d_unet_1xb2-352e_scannet200"
    labels = label_set("scannet200")
    plan = Plan("scannet200", labels, base, uploads=True, largest_id=OTHER_SCANNET200)
    return add_scans(plan, run, splits, label_table, "id")


def _refuse_coarse_labels(folder: Folder) -> None:
    """Without info files, only its labels tell a prepared folder from one of ScanNetV2."""
    if folder.kinds() or not visible(folder.root / POINTS, "*.bin"):
        return
    masks = (np.fromfile(path, "<i8") for path in visible(folder.root / SEMANTIC, "*.bin"))
    if not any((mask > LARGEST_NYU40).any() for mask in masks):
        raise InputError(
            f"{folder.root} has no info files and no label above {LARGEST_NYU40}, so it holds "
            "other data, which must not mix with scannet200"
        )
