import torch
from torch import Tensor


def pairwise_distances(a: Tensor, b: Tensor) -> Tensor:
    """Return the distances (B, Q, S) between `a` (B, Q, 3) and `b` (B, S, 3), in float32.

    1 cm is added in quadrature, so the gradient is finite at 0. Going axis by axis needs no
    (Q, S, 3) tensor, and unlike `torch.cdist` stays exact far from the origin.
    """
    a, b = a.float(), b.float()
    x, y, z = ((a[:, :, None, axis] - b[:, None, :, axis]).square() for axis in range(3))
    return torch.sqrt(x + y + z + 1e-4)
