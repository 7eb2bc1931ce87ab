"""Naming 3D masks with an image-text model."""

from msta3d.models.naming.namers import CropNamer, DenseNamer
from msta3d.models.naming.open_vocabulary_msta3d import OpenVocabularyMSTA3D

__all__ = ["CropNamer", "DenseNamer", "OpenVocabularyMSTA3D"]
