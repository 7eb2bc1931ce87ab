from collections.abc import Sequence
from typing import Any

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.models.backbones.point_backbone import PointBackbone
from msta3d.models.backbones.point_layers import BATCH_NORM, GroupPooling, SharedMLP
from msta3d.ops.cloud import Cloud
from msta3d.ops.grouping import interpolate, max_scenes
from msta3d.structures.trust import trusted

Levels = list[tuple[Tensor, Cloud]]


@MODELS.register_module()
@trusted()
class PointNet2Backbone(PointBackbone):
    """PointNet++ (Qi et al., 2017): set abstraction, then feature propagation.

    The defaults are its network for scenes. Set abstraction sees positions only as offsets from a
    centre. For multi-scale grouping, a level gives a tuple of radii, of counts and of MLPs.

    Args:
        num_points: Each level's number of centres; None for one in `stride`, as rooms need.
        stride: See `num_points`.
        radius: Each level's radius, in metres.
        num_samples: The most points in each level's balls.
        sa_channels: Each level's MLP.
        global_sa_channels: The MLP of one more level that groups all points, as shapes have.
        fp_channels: The MLP that leaves each level, from the deepest. The very last width is
            `out_channels`, so the last MLP includes the hidden layer of the published head.
        input_skip: Whether the last MLP also reads the input values, as in the network for parts.
        norm_cfg: The normalisation; BatchNorm by default.
        **kwargs: As for `PointBackbone`.
    """

    def __init__(
        self,
        num_points: Sequence[int] | None = (1024, 256, 64, 16),
        stride: int = 4,
        radius: Sequence = (0.1, 0.2, 0.4, 0.8),
        num_samples: Sequence = (32, 32, 32, 32),
        sa_channels: Sequence = ((32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512)),
        global_sa_channels: Sequence[int] = (),
        fp_channels: Sequence = ((256, 256), (256, 256), (256, 128), (128, 128, 128, 128)),
        input_skip: bool = False,
        norm_cfg: dict | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        norm_cfg = norm_cfg or BATCH_NORM
        if len({len(radius), len(num_samples), len(sa_channels), len(num_points or radius)}) > 1:
            raise ValueError("num_points, radius, num_samples and sa_channels differ in length")
        self.num_points, self.stride, self.input_skip = num_points, stride, input_skip
        width, widths = self.in_channels - 3 * self.use_xyz, [self.in_channels * input_skip]
        self.levels = nn.ModuleList()
        for level in zip(sa_channels, num_samples, radius, strict=True):
            scales = list(zip(*level, strict=True)) if isinstance(level[2], Sequence) else [level]
            groups = (GroupPooling(width, mlp, norm_cfg, k, r) for mlp, k, r in scales)
            self.levels.append(nn.ModuleList(groups))
            widths.append(width := sum(mlp[-1] for mlp, _, _ in scales))
        self.global_level = SharedMLP(3 + width, global_sa_channels, norm_cfg)
        widths += global_sa_channels[-1:]
        self.global_channels, self.out_channels = widths[-1], fp_channels[-1][-1]
        if self.encoder_only:
            return
        if len(fp_channels) != len(widths) - 1:
            raise ValueError(f"{len(fp_channels)} MLPs in fp_channels for {len(widths) - 1} levels")
        coarse = [widths.pop(), *(mlp[-1] for mlp in fp_channels)]
        self.propagation = nn.ModuleList(
            SharedMLP(a + b, mlp, norm_cfg)
            for a, b, mlp in zip(coarse, widths[::-1], fp_channels, strict=False)
        )

    def _encode(self, x: Tensor, cloud: Cloud) -> Levels:
        levels = [(x if self.input_skip else x[:, :0], cloud)]
        x = x[:, 3 * self.use_xyz :]
        for depth, groups in enumerate(self.levels):
            counts = [
                self.num_points[depth] if self.num_points else max(1, size // self.stride)
                for size in cloud.sizes
            ]
            centres = cloud.sample(counts)
            x = torch.cat([group(x, cloud, centres) for group in groups.children()], 1)
            levels.append((x, cloud := centres))
        if len(self.global_level):
            x = max_scenes(self.global_level(torch.cat([cloud.xyz, x], 1)), cloud.sizes)
            levels.append((x, cloud.sample([1] * len(x))))
        return levels

    def _decode(self, encoded: Levels) -> Tensor:
        x, coarse = encoded.pop()
        for mlp, (skip, cloud) in zip(self.propagation, encoded[::-1], strict=True):
            x, coarse = mlp(torch.cat([interpolate(x, coarse, cloud, True), skip], 1)), cloud
        return x

    def _summarise(self, encoded: Levels) -> Tensor:
        x, cloud = encoded[-1]
        return max_scenes(x, cloud.sizes)
