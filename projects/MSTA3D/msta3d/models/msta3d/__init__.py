"""MSTA3D and its parts."""

from msta3d.models.msta3d.box_regularizer import BoxRegularizer
from msta3d.models.msta3d.criterion import InstanceCriterion
from msta3d.models.msta3d.head import Head
from msta3d.models.msta3d.iou_score_loss import IoUScoreLoss
from msta3d.models.msta3d.matching import HungarianMatcher, MaskBCECost, SeedMatcher
from msta3d.models.msta3d.msta3d import MSTA3D
from msta3d.models.msta3d.object_post_processing import ObjectPostProcessor
from msta3d.models.msta3d.post_processing import TopKPostProcessor
from msta3d.models.msta3d.spatial_regularizer import SpatialRegularizer
from msta3d.models.msta3d.superpoint_pooling import SuperpointPooling, WeightedSuperpointPooling
from msta3d.models.msta3d.superpoint_seeder import SuperpointSeeder
from msta3d.models.msta3d.twin_attention_decoder import TwinAttentionDecoder

__all__ = [
    "MSTA3D",
    "BoxRegularizer",
    "Head",
    "HungarianMatcher",
    "InstanceCriterion",
    "IoUScoreLoss",
    "MaskBCECost",
    "ObjectPostProcessor",
    "SeedMatcher",
    "SpatialRegularizer",
    "SuperpointPooling",
    "SuperpointSeeder",
    "TopKPostProcessor",
    "TwinAttentionDecoder",
    "WeightedSuperpointPooling",
]
