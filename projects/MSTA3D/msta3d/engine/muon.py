from typing import Any

import torch
from mmdet3d.registry import OPTIMIZERS
from torch import Tensor

from msta3d.kernels.precision import sixteen_bits


@OPTIMIZERS.register_module()
class KernelMuon(torch.optim.AdamW):
    """Muon (Jordan et al., 2024) for matrices and convolution kernels, and AdamW for the rest.

    torch's own Muon takes matrices alone, and no other weights beside them. Updates are scaled
    to AdamW's usual size, so one rate serves both.

    Args:
        params: The weights. A kernel is (offsets, in, out).
        momentum: Muon's momentum.
        min_size: Weights with a shorter side, such as input and class layers, go to AdamW.
        **kwargs: As for AdamW.
    """

    def __init__(
        self, params: Any, momentum: float = 0.95, min_size: int = 24, **kwargs: Any
    ) -> None:
        super().__init__(params, **kwargs)
        self.momentum, self.min_size = momentum, min_size

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None or weight.ndim < 2 or min(weight.shape[-2:]) < self.min_size:
                    continue
                # With `step`, AdamW reads this state back from a checkpoint.
                state = self.state[weight]
                if not state:
                    state.update(step=torch.zeros(()), exp_avg=torch.zeros_like(weight))
                mean = state["exp_avg"].lerp_(weight.grad, 1 - self.momentum)
                update = orthogonalize(weight.grad.lerp(mean, self.momentum).flatten(0, -2))
                rate = group["lr"] * 0.2 * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape_as(weight), alpha=rate)
                weight.grad = None  # So that AdamW passes it by.
        super().step()


def orthogonalize(matrix: Tensor) -> Tensor:
    """Return (M, N) with its singular values moved near 1, by five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    with sixteen_bits(True):
        for _ in range(5):
            gram = x @ x.T
            x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.to(matrix.dtype)
