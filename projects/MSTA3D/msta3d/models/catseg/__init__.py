"""CAT-Seg, its image-text encoder, and the naming of 3D masks with either."""

from msta3d.models.catseg.calibration import CostCalibrationHook
from msta3d.models.catseg.catseg import CATSeg
from msta3d.models.catseg.cost_aggregator import CostAggregator
from msta3d.models.catseg.encoder import ImageTextEncoder
from msta3d.models.catseg.namers import CropNamer, DenseNamer
from msta3d.models.catseg.open_vocabulary_msta3d import OpenVocabularyMSTA3D

__all__ = [
    "CATSeg",
    "CostAggregator",
    "CostCalibrationHook",
    "CropNamer",
    "DenseNamer",
    "ImageTextEncoder",
    "OpenVocabularyMSTA3D",
]
