"""Prompts on a floor or a building, whose storeys and tiles are each searched as if alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from mmengine.structures import InstanceData
from scipy.sparse import csr_matrix
from torch import Tensor

from msta3d.ops.objects import take_objects
from msta3d.structures.decoder_io import Padded
from msta3d.structures.prompts import EncodedPart, EncodedScan, Prompt
from msta3d.structures.sparse_masks import SparseMasks


def joined_features(parts: list[EncodedPart], sizes: dict[str, int]) -> dict[str, Padded]:
    """Return the whole scan's pooled features, given its number of superpoints at each scale."""
    pooled = {}
    for scale, size in sizes.items():
        first = parts[0].scan.pooled[scale].values
        values, xyz = first.new_zeros(1, size, first.shape[2]), parts[0].shift.new_zeros(1, size, 3)
        best = xyz.new_zeros(size)
        for scan, superpoints, shift, sight in parts:
            own = scan.pooled[scale]
            assert own.xyz is not None
            rows = superpoints[scale][better := sight[scale] > best[superpoints[scale]]]
            values[:, rows], xyz[:, rows] = own.values[:, better], own.xyz[:, better] + shift
            best[rows] = sight[scale][better]
        pooled[scale] = Padded(values, [size], xyz)
    return pooled


def answer_by_part(
    answer: Callable[[EncodedScan, Prompt], InstanceData], scan: EncodedScan, prompt: Prompt
) -> InstanceData:
    """Return the answers of all parts by descending score; of marks, that of the most marked.

    Where tiles overlap, an object is taken from the one that sees it best.
    """
    parts, size = scan.parts, len(scan.sizes)
    if prompt.marks_scan:
        assert prompt.marks is not None and prompt.boxes is not None
        marked: Tensor = prompt.marks[0]
        part = max(parts, key=lambda p: float(marked[p.superpoints["fine"]] @ p.sight["fine"]))
        marks = prompt.marks[:, part.superpoints["fine"]]
        prompt = replace(prompt, marks=marks, boxes=prompt.boxes - part.shift.repeat(2))
        parts = (part,)
    rows = [part.superpoints["fine"].cpu().numpy() for part in parts]
    seen = torch.cat([part.sight["fine"] for part in parts]).cpu().numpy()
    starts = np.cumsum([0, *map(len, rows)])
    sight = csr_matrix((seen, np.concatenate(rows), starts), (len(parts), size)).T.tocsr()
    found = []
    for index, (part, own) in enumerate(zip(parts, rows, strict=True)):
        objects = answer(part.scan, prompt)
        local = SparseMasks.of(objects.masks).table
        table = csr_matrix((local.data, own[local.indices], local.indptr), (len(objects), size))
        objects.masks = SparseMasks(table, scan.superpoints)
        views = (table @ sight).toarray()
        # Two tiles may draw an object a little differently, and neither must leave it to the other.
        found.append(take_objects(objects, np.flatnonzero(views[:, index] >= 0.8 * views.max(1))))
    objects = InstanceData.cat(found)
    return take_objects(objects, np.argsort(-objects.scores_3d.cpu().numpy(), kind="stable"))
