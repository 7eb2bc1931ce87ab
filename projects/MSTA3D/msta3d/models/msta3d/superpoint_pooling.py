from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.kernels.pooling import mean_rows
from msta3d.kernels.softmax_pooling import softmax_mean_rows
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class SuperpointPooling(nn.Module):
    """Averages point features over each superpoint.

    Args:
        in_channels: The width of the features, which the model fills in.
        backend: "auto", "numba", "torch_scatter" or "torch".
    """

    def __init__(self, in_channels: int, backend: str = "auto") -> None:
        super().__init__()
        self.out_channels, self.backend = in_channels, backend

    def forward(self, feats: Tensor, superpoints: Tensor, num_superpoints: int) -> Tensor:
        """Pool `feats` (N, C) by `superpoints` (N,) in [0, S), to (S, C)."""
        return mean_rows(feats, superpoints, num_superpoints, self.backend)


@MODELS.register_module()
@trusted()
class WeightedSuperpointPooling(SuperpointPooling):
    """Averages with a learned weight per point: a softmax over each superpoint, even at first."""

    def __init__(self, in_channels: int, backend: str = "auto") -> None:
        super().__init__(in_channels, backend)
        self.score = nn.Linear(in_channels, 1, bias=False)
        nn.init.zeros_(self.score.weight)

    def forward(self, feats: Tensor, superpoints: Tensor, num_superpoints: int) -> Tensor:
        """Pool `feats` (N, C) by `superpoints` (N,) in [0, S), to (S, C)."""
        vector = self.score.weight
        return softmax_mean_rows(feats, vector, superpoints, num_superpoints, self.backend)
