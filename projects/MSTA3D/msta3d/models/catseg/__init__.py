"""CAT-Seg and its image-text encoder."""

from msta3d.models.catseg.calibration import CostCalibrationHook
from msta3d.models.catseg.catseg import CATSeg
from msta3d.models.catseg.cost_aggregator import CostAggregator
from msta3d.models.catseg.encoder import ImageTextEncoder

__all__ = [
    "CATSeg",
    "CostAggregator",
    "CostCalibrationHook",
    "ImageTextEncoder",
]
