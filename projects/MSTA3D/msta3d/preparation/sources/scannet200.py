"""ScanNet200 as a source: ScanNetV2's scans, with the finer classes of its label table."""

from msta3d.preparation.plan import Plan, Run
from msta3d.preparation.sources.scannet import Place, add_scans
from msta3d.structures.label_sets import label_set


def plan(run: Run, splits: Place = None, label_table: Place = None) -> Plan:
    """Plan from a release, a part of one, or a prepared folder."""
    base = "msta3d_unet_1xb2-352e_scannet200"
    plan = Plan("scannet200", label_set("scannet200"), base, uploads=True)
    return add_scans(plan, run, splits, label_table, "id")
