"""mmdet3d's indoor datasets and pipeline, with superpoints."""

from msta3d.datasets.fresh_room_dataset import FreshRoomDataset
from msta3d.datasets.superpoint_instance_dataset import SuperpointInstanceDataset

__all__ = ["FreshRoomDataset", "SuperpointInstanceDataset"]
