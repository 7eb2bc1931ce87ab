"""What the starter takes any objects for, whoever found them."""

import numpy as np
import torch
from scipy.sparse import csr_matrix
from torch import nn

from msta3d.apis.item import Item
from msta3d.apis.passes import run_passes
from msta3d.geometry.conditioning import Conditioned

PASSES = 2


@torch.no_grad()
def read_shapes(
    model: nn.Module, points: Conditioned, instance: np.ndarray, count: int
) -> np.ndarray:
    """Average a `SemanticHead`'s probabilities over each object's points, and over some passes.

    Args:
        model: As `load_model` returns it, with K classes.
        points: M points.
        instance: Their objects, (M,), in [0, I), or -1 for none.
        count: I.

    Returns:
        The probabilities of its `semantic_classes`, (I, K + 4); zeros for an object without points.
    """
    rows, sums = np.flatnonzero(instance >= 0), []
    for view in run_passes(model, Item(points, model.pipeline), PASSES):
        probs, fine = view.superpoint_probs.cpu().numpy(), view.superpoints.fine.cpu().numpy()
        members = csr_matrix(
            (np.ones(len(rows)), (instance[rows], fine[rows])), (count, len(probs))
        )
        sums.append(members @ probs)
    total = np.sum(sums, 0, np.float32)
    return total / total.sum(1, keepdims=True).clip(1e-9)
