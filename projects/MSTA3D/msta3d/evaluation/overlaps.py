from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_matrix
from torch import Tensor

from msta3d.structures.masks import SuperpointMasks


@dataclass(frozen=True, eq=False)
class Overlaps:
    """How a scene's I masks meet its T true instances: all that the mask metrics need.

    A pair is a mask and a true instance of one class that share a point. The P pairs are sorted
    by mask, then by true instance.

    Attributes:
        labels: Each mask's class, (I,).
        scores: Each mask's score, (I,).
        sizes: Each mask's point count, (I,).
        void: How many of those points belong to no true instance, (I,).
        true_labels: Each true instance's class, (T,).
        true_sizes: Each true instance's point count, (T,).
        pair_mask: Each pair's mask, (P,).
        pair_truth: Each pair's true instance, (P,).
        shared: How many points the two share, (P,).
    """

    labels: np.ndarray
    scores: np.ndarray
    sizes: np.ndarray
    void: np.ndarray
    true_labels: np.ndarray
    true_sizes: np.ndarray
    pair_mask: np.ndarray
    pair_truth: np.ndarray
    shared: np.ndarray

    def iou(self) -> np.ndarray:
        """Return each pair's intersection over union, (P,)."""
        both = self.sizes[self.pair_mask] + self.true_sizes[self.pair_truth]
        return self.shared / (both - self.shared)


def point_table(masks: SuperpointMasks, keys: np.ndarray) -> tuple[np.ndarray, csr_matrix]:
    """Count how many points of each superpoint have each key.

    Args:
        masks: Any masks on the scene's S superpoints, on the CPU.
        keys: An integer for each point, (N,).

    Returns:
        The T distinct keys in ascending order, (T,), and the counts, (S, T).
    """
    size = masks.members.shape[1]
    # One pass finds the few thousand (key, superpoint) cells that hold any point.
    cell, cells = pd.factorize(keys * size + masks.superpoints.numpy())
    keys, row = np.divmod(cells, size)
    keys, column = np.unique(keys, return_inverse=True)
    return keys, csr_matrix((np.bincount(cell), (row, column)), shape=(size, len(keys)))


def count_overlaps(
    masks: SuperpointMasks,
    labels: Tensor,
    scores: Tensor,
    semantic: np.ndarray,
    instance: np.ndarray,
) -> Overlaps:
    """Compare masks with the truth through their `point_table`.

    Args:
        masks: I masks on the CPU, which may overlap or be empty.
        labels: Their classes, (I,).
        scores: Their scores, (I,).
        semantic: Each point's class, (N,); negative is void.
        instance: Each point's instance id, (N,); negative is void. An id that spans two classes
            is two instances.
    """
    stride, ids = int(semantic.max(initial=0)) + 1, pd.factorize(instance, sort=True)[0]
    keys = np.where((semantic >= 0) & (instance >= 0), ids * stride + semantic, -1)
    keys, table = point_table(masks, keys)
    counts = (csr_matrix(masks.members.numpy()) @ table).toarray()
    real = keys >= 0
    shared, true_labels = counts[:, real], keys[real] % stride
    pair_mask, pair_truth = np.nonzero((shared > 0) & (labels.numpy()[:, None] == true_labels))
    return Overlaps(
        # Copies: a view would keep alive whatever larger tensor these were cut from.
        labels=labels.numpy().copy(),
        scores=scores.numpy().copy(),
        sizes=counts.sum(1),
        void=counts[:, ~real].sum(1),
        true_labels=true_labels,
        true_sizes=(np.ones(table.shape[0], np.int64) @ table)[real],
        pair_mask=pair_mask,
        pair_truth=pair_truth,
        shared=shared[pair_mask, pair_truth],
    )


def make_disjoint(masks: SuperpointMasks, scores: Tensor) -> SuperpointMasks:
    """Leave each point only in the mask that `flatten` gives it to. Masks may become empty."""
    owner = SuperpointMasks.from_dense(masks.members).flatten(scores)
    return SuperpointMasks(owner == torch.arange(len(masks))[:, None], masks.superpoints)
