"""MSTA3D and its parts. The names here are what a head or a layer builds on."""

from msta3d.models.msta3d.head import Head
from msta3d.models.msta3d.layers import TwinAttentionLayer
from msta3d.models.msta3d.matching import HungarianMatcher
from msta3d.models.msta3d.msta3d import MSTA3D

__all__ = ["MSTA3D", "Head", "HungarianMatcher", "TwinAttentionLayer"]
