"""Prompts on a building, whose storeys are each encoded and searched as if they were alone."""

from collections.abc import Callable
from dataclasses import replace

import torch
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.structures.decoder_io import Padded
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.prompts import EncodedScan, EncodedStorey, Prompt


def joined_features(storeys: list[EncodedStorey], sizes: dict[str, int]) -> dict[str, Padded]:
    """Return the building's pooled features, given its number of superpoints at each scale."""
    pooled = {}
    for scale, size in sizes.items():
        first = storeys[0].scan.pooled[scale].values
        values, xyz = (
            first.new_zeros(1, size, first.shape[2]),
            storeys[0].shift.new_zeros(1, size, 3),
        )
        for scan, superpoints, shift in storeys:
            own, rows = scan.pooled[scale], superpoints[scale]
            assert own.xyz is not None
            values[:, rows], xyz[:, rows] = own.values, own.xyz + shift
        pooled[scale] = Padded(values, [size], xyz)
    return pooled


def answer_by_storey(
    answer: Callable[[EncodedScan, Prompt], InstanceData], scan: EncodedScan, prompt: Prompt
) -> InstanceData:
    """Return the answers of all storeys by descending score; of marks, that of the most marked."""
    storeys, found = scan.storeys, []
    if prompt.marks_scan:
        assert prompt.marks is not None and prompt.boxes is not None
        marked: Tensor = prompt.marks[0] * scan.sizes
        storey = max(storeys, key=lambda s: float(marked[s.superpoints["fine"]].sum()))
        marks = prompt.marks[:, storey.superpoints["fine"]]
        prompt = replace(prompt, marks=marks, boxes=prompt.boxes - storey.shift.repeat(2))
        storeys = (storey,)
    for part, superpoints, _ in storeys:
        objects = answer(part, prompt)
        members = objects.masks.members.new_zeros(len(objects), len(scan.sizes))
        members[:, superpoints["fine"]] = objects.masks.members
        objects.masks = SuperpointMasks(members, scan.superpoints)
        found.append(objects)
    objects = InstanceData.cat(found)
    order = torch.argsort(objects.scores_3d, descending=True, stable=True)
    return objects[order] if len(order) else objects
