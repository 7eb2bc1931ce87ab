from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.kernels.pooling import mean_rows
from msta3d.models.backbones.point_backbone import PointBackbone
from msta3d.models.backbones.point_layers import BATCH_NORM, GroupPooling, SharedMLP
from msta3d.models.backbones.vector_attention import Neighbourhoods, TransformerBlock
from msta3d.models.checkpointing import call_module
from msta3d.ops.cloud import Cloud
from msta3d.ops.grouping import interpolate
from msta3d.structures.trust import trusted

Stages = list[tuple[Tensor, Neighbourhoods]]


@MODELS.register_module()
@trusted()
class PointTransformerBackbone(PointBackbone):
    """Point Transformer (Zhao et al., 2021): vector attention, with transitions down and up.

    Args:
        channels: Each stage's width. The first is `out_channels`, since the hidden layer of the
            published head is included; the last is `global_channels`.
        num_blocks: Each stage's blocks on the way down. On the way up there is one.
        num_samples: Each stage's number of neighbours.
        stride: A transition down keeps one point in so many, and at least one.
        share_channels: So many channels share an attention weight.
        norm_cfg: The normalisation; BatchNorm by default.
        with_cp: Save memory in training by running each block again in the backward pass.
        **kwargs: As for `PointBackbone`.
    """

    def __init__(
        self,
        channels: Sequence[int] = (32, 64, 128, 256, 512),
        num_blocks: Sequence[int] = (1, 2, 3, 5, 2),
        num_samples: Sequence[int] = (8, 16, 16, 16, 16),
        stride: int = 4,
        share_channels: int = 8,
        norm_cfg: dict | None = None,
        with_cp: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        norm = norm_cfg or BATCH_NORM
        if not len(channels) == len(num_blocks) == len(num_samples):
            raise ValueError("channels, num_blocks and num_samples differ in length")
        self.out_channels, self.global_channels = channels[0], channels[-1]
        self.num_samples, self.stride, self.with_cp = num_samples, stride, with_cp
        steps = list(pairwise(channels))
        self.stem = SharedMLP(self.in_channels, channels[:1], norm)
        self.down = nn.ModuleList(
            GroupPooling(a, [b], norm, k) for (a, b), k in zip(steps, num_samples[1:], strict=True)
        )
        self.encoder = nn.ModuleList(
            nn.ModuleList(TransformerBlock(width, share_channels, norm) for _ in range(count))
            for width, count in zip(channels, num_blocks, strict=True)
        )
        if self.encoder_only:
            return
        self.context = nn.Sequential(nn.Linear(channels[-1], channels[-1]), nn.ReLU())
        self.deepest = SharedMLP(2 * channels[-1], channels[-1:], norm, bias=True)
        self.skip = nn.ModuleList(SharedMLP(a, [a], norm, bias=True) for a, _ in steps)
        self.up = nn.ModuleList(SharedMLP(b, [a], norm, bias=True) for a, b in steps)
        self.decoder = nn.ModuleList(TransformerBlock(c, share_channels, norm) for c in channels)
        self.out = SharedMLP(channels[0], channels[:1], norm, bias=True)

    def _encode(self, x: Tensor, cloud: Cloud) -> Stages:
        x, stages = self.stem(x), []
        for depth, blocks in enumerate(self.encoder):
            if depth:
                centres = cloud.sample([max(1, size // self.stride) for size in cloud.sizes])
                x, cloud = self.down[depth - 1](x, cloud, centres), centres
            near = Neighbourhoods(cloud, self.num_samples[depth])
            for block in blocks.children():
                x = call_module(block, x, near, with_cp=self.with_cp)
            stages.append((x, near))
        return stages

    def _decode(self, encoded: Stages) -> Tensor:
        x, near = encoded[-1]
        x = self.deepest.joined(x, self.context(self._summarise(encoded)), near.cloud.scene_index)
        for depth in reversed(range(len(encoded))):
            coarse, (skip, near) = near.cloud, encoded[depth]
            if depth < len(self.up):
                x = self.skip[depth](skip) + interpolate(
                    self.up[depth](x), coarse, near.cloud, False
                )
            x = call_module(self.decoder[depth], x, near, with_cp=self.with_cp)
        return self.out(x)

    def _summarise(self, encoded: Stages) -> Tensor:
        x, near = encoded[-1]
        return mean_rows(x, near.cloud.scene_index, len(near.cloud.sizes))
