from collections.abc import Sequence
from typing import Any

import numpy as np
from mmdet3d.registry import DATASETS

from msta3d.datasets.fresh_room_dataset import FreshRoomDataset
from msta3d.datasets.superpoint_instance_dataset import SuperpointInstanceDataset


@DATASETS.register_module()
class RehearsalDataset(SuperpointInstanceDataset):
    """Prepared scenes and generated rooms, so that fine-tuning keeps what the starter knows.

    The classes have to include "object", which takes every kind without a class of its name.

    Args:
        room_pipeline: As for `FreshRoomDataset`.
        rooms_per_scene: How many generated rooms an epoch has for each scene.
        rooms: From how many they are drawn.
        **kwargs: As for `SuperpointInstanceDataset`.
    """

    rooms_per_scene = 0  # While the base counts the scenes.

    def __init__(
        self,
        room_pipeline: Sequence[dict],
        rooms_per_scene: int = 3,
        rooms: int = 256,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.rooms_per_scene = rooms_per_scene
        self.rooms = FreshRoomDataset(room_pipeline, rooms, classes=self.labels.classes)

    def __len__(self) -> int:
        return super().__len__() * (1 + self.rooms_per_scene)

    def __getitem__(self, index: int) -> dict:
        if index < super().__len__():
            return super().__getitem__(index)
        if index >= len(self):
            raise IndexError(index)
        return self.rooms[np.random.randint(len(self.rooms))]
