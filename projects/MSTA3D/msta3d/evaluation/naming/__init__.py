"""Scores for names: of pixels, and of true 3D masks."""

from msta3d.evaluation.naming.label_map_metric import LabelMapMetric
from msta3d.evaluation.naming.naming_accuracy_metric import NamingAccuracyMetric

__all__ = ["LabelMapMetric", "NamingAccuracyMetric"]
