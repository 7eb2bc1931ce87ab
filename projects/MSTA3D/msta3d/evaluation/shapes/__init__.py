"""Scores on single objects: classification and part segmentation."""

from msta3d.evaluation.shapes.shape_metrics import PartIoUMetric, ShapeAccuracyMetric

__all__ = ["PartIoUMetric", "ShapeAccuracyMetric"]
