from torch import Tensor


def pairwise_distances(a: Tensor, b: Tensor) -> Tensor:
    """Return the distances (B, Q, S) between `a` (B, Q, 3) and `b` (B, S, 3), in float32.

    1 cm is added in quadrature, so the gradient is finite at 0. Going axis by axis needs no
    (Q, S, 3) tensor, and unlike `torch.cdist` stays exact far from the origin.
    """
    a, b = a.float().mT.contiguous(), b.float().mT.contiguous()  # Strided loops are not vectorised.
    x, y, z = (a[:, axis, :, None] - b[:, axis, None] for axis in range(3))
    return x.square().addcmul_(y, y).addcmul_(z, z).add_(1e-4).sqrt_()
