from collections.abc import Sequence

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.models.catseg.aggregation import ClassAggregation, SpatialAggregation
from msta3d.models.catseg.upsampling import GuidedUpsampling
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class CostAggregator(nn.Module):
    """Turns one image's cost volume into a correction of its logits, which starts at zero.

    No weight belongs to a name. The defaults are the released model's.

    Args:
        in_channels: C, the width of patch and text vectors.
        inner_channels: The width of the encoder's inner layers.
        embed_dims: The width of the cost embedding.
        guidance_dims: The width of appearance and text guidance.
        num_layers: How often spatial and then class aggregation run.
        num_heads: The heads of both.
        window: The side of the spatial windows, in patches.
        pooling: The side of the cells that class aggregation averages in training.
        pad_names: Class aggregation pads the names to so many; 0 pads nothing.
        up_channels: The output widths of the two upsampling steps.
        up_guidance: For each, its guidance's width before and after projection.
        spatial: Whether spatial aggregation runs.
        classwise: Whether class aggregation runs.
    """

    def __init__(
        self,
        in_channels: int,
        inner_channels: int,
        embed_dims: int = 128,
        guidance_dims: int = 128,
        num_layers: int = 2,
        num_heads: int = 4,
        window: int = 12,
        pooling: int = 2,
        pad_names: int = 256,
        up_channels: Sequence[int] = (64, 32),
        up_guidance: Sequence[tuple[int, int]] = ((256, 32), (128, 16)),
        spatial: bool = True,
        classwise: bool = True,
    ) -> None:
        super().__init__()
        sizes = embed_dims, guidance_dims, num_heads
        self.num_layers = num_layers
        self.embed = nn.Conv2d(1, embed_dims, 7, padding=3)
        self.appearance = nn.Conv2d(in_channels, guidance_dims, 3, padding=1) if spatial else None
        self.text = nn.Linear(in_channels, guidance_dims) if classwise else None
        self.spatial = nn.ModuleList(
            SpatialAggregation(*sizes, window) for _ in range(num_layers * spatial)
        )
        self.classwise = nn.ModuleList(
            ClassAggregation(*sizes, pooling, pad_names) for _ in range(num_layers * classwise)
        )
        widths = embed_dims, *up_channels
        self.ups = nn.ModuleList(
            GuidedUpsampling(widths[i], widths[i + 1], inner_channels, up_guidance[i], 2 << i)
            for i in range(2)
        )
        self.head = nn.Conv2d(widths[-1], 1, 3, padding=1)
        for weight in self.head.parameters():
            nn.init.zeros_(weight)

    def forward(self, cost: Tensor, dense: Tensor, inner: Tensor, text: Tensor) -> Tensor:
        """Return the correction, (K, 4 G, 4 G).

        Args:
            cost: Scaled cosines, (K, G, G).
            dense: Patch vectors, (C, G, G).
            inner: Two inner layers of the encoder, (2, D, G, G).
            text: Unit text vectors, (K, C).
        """
        x = self.embed(cost[:, None]).permute(0, 2, 3, 1).contiguous()
        if self.appearance:
            dense = self.appearance(dense[None])[0].relu().permute(1, 2, 0)
        if self.text:
            text = self.text(text).relu()
        for layer in range(self.num_layers):
            x = self.spatial[layer](x, dense) if self.spatial else x
            x = self.classwise[layer](x, text) if self.classwise else x
        x = x.permute(0, 3, 1, 2)
        for up, guidance in zip(self.ups, torch.unbind(inner), strict=True):
            x = up(x, guidance)
        return self.head(x)[:, 0]
