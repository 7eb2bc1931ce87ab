"""Metrics: plain functions, each under a thin class in mmdet3d's `METRICS` registry."""

from msta3d.evaluation.coverage_metric import CoverageMetric
from msta3d.evaluation.instance_box_metric import InstanceBoxMetric
from msta3d.evaluation.overlap_instance_seg_metric import OverlapInstanceSegMetric
from msta3d.evaluation.scannet_submission import ScanNetSubmission

__all__ = ["CoverageMetric", "InstanceBoxMetric", "OverlapInstanceSegMetric", "ScanNetSubmission"]
