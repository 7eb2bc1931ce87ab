from collections.abc import Iterable, Sequence
from typing import Any

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.models.backbones.point_backbone import PointBackbone
from msta3d.models.backbones.point_layers import BATCH_NORM, SharedMLP
from msta3d.ops.cloud import Cloud
from msta3d.ops.grouping import max_groups, max_scenes
from msta3d.structures.trust import trusted

CHUNK = 4096  # Rows.


def _max_of(mlp: nn.Module, x: Tensor, sizes: list[int]) -> Tensor:
    """Return each scene's maximum of `mlp(x)`. Prediction never holds that wide tensor whole."""
    if mlp.training or torch.is_grad_enabled() or max(sizes) <= CHUNK:
        return max_scenes(mlp(x), sizes)
    maxima = ([max_groups(mlp(c), len(c)) for c in scene.split(CHUNK)] for scene in x.split(sizes))
    return torch.stack([torch.cat(scene).amax(0) for scene in maxima])


class TNet(nn.Module):
    """Multiplies each scene's rows by a matrix that it predicts from them; at first the identity.

    Attributes:
        matrix: The last matrices of a penalised T-Net in training, (B, C, C), until they are read.
    """

    def __init__(
        self,
        channels: int,
        widths: Sequence[Sequence[int]],
        norm_cfg: dict,
        global_norm_cfg: dict,
        penalised: bool,
    ) -> None:
        super().__init__()
        self.before = SharedMLP(channels, widths[0], norm_cfg)
        self.after = SharedMLP(self.before.out_channels, widths[1], global_norm_cfg)
        self.out = nn.Linear(self.after.out_channels, channels**2)
        nn.init.zeros_(self.out.weight)
        self.out.bias = nn.Parameter(torch.eye(channels).flatten())
        self.penalised = penalised
        self.matrix: Tensor | None = None

    def forward(self, x: Tensor, sizes: list[int]) -> Tensor:
        """Map (N, C) to (N, C)."""
        matrix = self.out(self.after(_max_of(self.before, x, sizes))).unflatten(1, (x.shape[1], -1))
        self.matrix = matrix if self.penalised and self.training else None
        return torch.cat([rows @ m for rows, m in zip(x.split(sizes), matrix, strict=True)])

    def __getstate__(self) -> dict:
        return {**vars(self), "matrix": None}  # A tensor in a graph cannot be copied.


@MODELS.register_module()
@trusted()
class TNetPenalty(nn.Module):
    """PointNet's ½‖AAᵀ - I‖² on the feature T-Net, summed over the batch: a `loss_regularization`.

    It is zero for a model without T-Nets, so it may stay when the backbone is swapped.
    """

    def __init__(self, loss_weight: float = 0.001) -> None:
        super().__init__()
        self.loss_weight = loss_weight

    def forward(self, modules: Iterable[nn.Module]) -> Tensor:
        """Collect and clear the matrices of all T-Nets among a model's `modules()`."""
        modules = list(modules)
        total = next(modules[0].parameters()).new_zeros(())
        for module in modules:
            if isinstance(module, TNet) and module.matrix is not None:
                matrix, module.matrix = module.matrix.float(), None
                identity = torch.eye(matrix.shape[1], device=matrix.device)
                total = total + (matrix @ matrix.mT - identity).square().sum() / 2
        return self.loss_weight * total


@MODELS.register_module()
@trusted()
class PointNetBackbone(PointBackbone):
    """PointNet (Qi et al., 2017): each point's local feature, joined with its scene's maximum.

    Args:
        local_channels: The MLP that gives the local feature.
        encoder_channels: The MLP from there to the maximum, which is the global feature.
        context_channels: An MLP on that maximum before it is joined, as in the S3DIS variant.
        decoder_channels: The MLP on [local, global]. The last width is `out_channels`.
        tnet_channels: Both T-Nets' MLPs before and after their maximum; None for no T-Nets.
        norm_cfg: The normalisation over points; BatchNorm by default.
        global_norm_cfg: The one after a maximum and where it is joined; `norm_cfg` by default.
            Batches of a few rooms need `dict(type="LN")`: BatchNorm over a single scene would
            subtract its global feature again.
        **kwargs: As for `PointBackbone`.
    """

    def __init__(
        self,
        local_channels: Sequence[int] = (64, 64),
        encoder_channels: Sequence[int] = (64, 128, 1024),
        context_channels: Sequence[int] = (),
        decoder_channels: Sequence[int] = (512, 256, 128, 128),
        tnet_channels: Sequence[Sequence[int]] | None = ((64, 128, 1024), (512, 256)),
        norm_cfg: dict | None = None,
        global_norm_cfg: dict | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        norms = norm_cfg or BATCH_NORM, global_norm_cfg or norm_cfg or BATCH_NORM
        self.local = SharedMLP(self.in_channels, local_channels, norms[0])
        self.encoder = SharedMLP(self.local.out_channels, encoder_channels, norms[0])
        self.global_channels, self.out_channels = self.encoder.out_channels, decoder_channels[-1]
        self.input_tnet = self.feature_tnet = None
        if tnet_channels:
            self.input_tnet = TNet(3, tnet_channels, *norms, False) if self.use_xyz else None
            self.feature_tnet = TNet(self.local.out_channels, tnet_channels, *norms, True)
        if not self.encoder_only:
            self.context = SharedMLP(self.global_channels, context_channels, norms[1])
            joined = self.local.out_channels + self.context.out_channels
            self.join = SharedMLP(joined, decoder_channels[:1], norms[1])
            self.decoder = SharedMLP(decoder_channels[0], decoder_channels[1:], norms[0])

    def _encode(self, x: Tensor, cloud: Cloud) -> tuple[Tensor, Tensor, Cloud]:
        if self.input_tnet:
            x = torch.cat([self.input_tnet(x[:, :3], cloud.sizes), x[:, 3:]], 1)
        x = self.local(x)
        if self.feature_tnet:
            x = self.feature_tnet(x, cloud.sizes)
        return x, _max_of(self.encoder, x, cloud.sizes), cloud

    def _decode(self, encoded: tuple[Tensor, Tensor, Cloud]) -> Tensor:
        local, pooled, cloud = encoded
        return self.decoder(self.join.joined(local, self.context(pooled), cloud.scene_index))

    def _summarise(self, encoded: tuple[Tensor, Tensor, Cloud]) -> Tensor:
        return encoded[1]
