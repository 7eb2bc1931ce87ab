"""What the starter takes any objects for, whoever found them."""

import numpy as np
import torch
from torch import nn

from msta3d.apis.item import Item
from msta3d.apis.passes import run_passes
from msta3d.geometry.conditioning import Conditioned
from msta3d.models.naming.evidence import mean_shapes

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
    shapes = [
        mean_shapes(
            view.superpoint_probs.cpu().numpy(),
            view.superpoints.fine.cpu().numpy(),
            instance,
            count,
        )
        for view in run_passes(model, Item(points, model.pipeline), PASSES)
    ]
    return np.mean(shapes, 0)
