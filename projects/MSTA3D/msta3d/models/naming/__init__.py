"""Naming 3D masks with an image-text model."""

from msta3d.models.naming.namers import CropNamer, DenseNamer
from msta3d.models.naming.naming_head import NamingHead, OpenVocabularyMSTA3D

__all__ = ["CropNamer", "DenseNamer", "NamingHead", "OpenVocabularyMSTA3D"]
