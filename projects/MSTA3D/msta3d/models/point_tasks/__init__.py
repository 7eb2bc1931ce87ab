"""Heads over any backbone: a class for each point or for each shape, and objects beside those."""

from msta3d.models.point_tasks.joint_segmentor import JointEncoderDecoder3D, SuperpointInstanceHead
from msta3d.models.point_tasks.point_classifier import PointClassifier, ShapeHead
from msta3d.models.point_tasks.pointwise_head import PointwiseHead

__all__ = [
    "JointEncoderDecoder3D",
    "PointClassifier",
    "PointwiseHead",
    "ShapeHead",
    "SuperpointInstanceHead",
]
