"""CAT-Seg's two attentions over the cost embedding of one image, (K, G, G, D)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def linear_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Attend with the kernel elu + 1, in time linear in L. All four are (..., L, D)."""
    query, key = functional.elu(query) + 1, functional.elu(key) + 1
    total = (query * key.sum(-2, keepdim=True)).sum(-1, keepdim=True)
    return query @ (key.mT @ value) / (total + 1e-6)


class GuidedBlock(nn.Module):
    """The layers of a pre-norm block whose queries and keys, but not values, see a guidance."""

    def __init__(self, dims: int, guidance_dims: int, num_heads: int, act: nn.Module) -> None:
        super().__init__()
        self.num_heads = num_heads
        self.norm = nn.LayerNorm(dims)
        self.qkv = nn.Linear(dims, 3 * dims)
        # One layer on both, split so that guidance is projected once and not for every name.
        self.guide = nn.Linear(guidance_dims, 2 * dims, bias=False)
        self.mlp = nn.Sequential(
            nn.LayerNorm(dims), nn.Linear(dims, 4 * dims), act, nn.Linear(4 * dims, dims)
        )

    def project(self, x: Tensor, guidance: Tensor) -> Tensor:
        """Return queries, keys and values side by side, (..., 3 D). `guidance` broadcasts."""
        return self.qkv(self.norm(x)) + functional.pad(self.guide(guidance), (0, x.shape[-1]))

    def heads(self, qkv: Tensor) -> tuple[Tensor, ...]:
        """Split (B, L, 3 D) into three of (B, H, L, D / H)."""
        return qkv.unflatten(-1, (3, self.num_heads, -1)).permute(2, 0, 3, 1, 4).unbind()


class WindowBlock(GuidedBlock):
    """A Swin block without position bias, on each name's map alone."""

    def __init__(
        self, dims: int, guidance_dims: int, num_heads: int, window: int, shifted: bool
    ) -> None:
        super().__init__(dims, guidance_dims, num_heads, nn.GELU())
        self.window, self.shifted = window, shifted
        self.out = nn.Linear(dims, dims)

    def forward(self, x: Tensor, guidance: Tensor) -> Tensor:
        """Update `x`, (K, G, G, D), given the image's guidance, (G, G, D')."""
        grid = x.shape[1]
        window = min(self.window, grid)
        shift = window // 2 if self.shifted and grid > window else 0
        pad = -grid % window
        count = (grid + pad) // window

        def windows(maps: Tensor) -> Tensor:
            maps = functional.pad(maps, (0, 0, 0, pad, 0, pad)).roll((-shift, -shift), (1, 2))
            maps = maps.view(len(maps), count, window, count, window, -1).transpose(2, 3)
            return maps.reshape(len(maps) * count**2, window**2, -1)

        mask = None
        if shift or pad:  # What wraps around, and the padding at 0, each keep to themselves.
            wraps = torch.arange(grid, device=x.device) < shift
            regions = windows((1 + wraps + 2 * wraps[:, None])[None, ..., None])
            mask = (regions == regions.mT)[:, None].repeat(len(x), 1, 1, 1)
        query, key, value = self.heads(windows(self.project(x, guidance)))
        y = functional.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2)
        y = y.reshape(len(x), count, count, window, window, -1).transpose(2, 3)
        y = y.reshape(len(x), grid + pad, grid + pad, -1).roll((shift, shift), (1, 2))
        x = x + self.out(y[:, :grid, :grid])
        return x + self.mlp(x)


class SpatialAggregation(nn.Module):
    """A block in plain windows and one in shifted windows, guided by the image's appearance."""

    def __init__(self, dims: int, guidance_dims: int, num_heads: int, window: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(guidance_dims)
        self.blocks = nn.ModuleList(
            WindowBlock(dims, guidance_dims, num_heads, window, shifted)
            for shifted in (False, True)
        )

    def forward(self, x: Tensor, appearance: Tensor) -> Tensor:
        """Update `x`, (K, G, G, D), given `appearance`, (G, G, D')."""
        guidance = self.norm(appearance)
        for block in self.blocks:
            x = block(x, guidance)
        return x


class ClassAggregation(GuidedBlock):
    """Linear attention among the names at each position, guided by their text.

    Args:
        dims: D.
        guidance_dims: D'.
        num_heads: H.
        pooling: The side of the cells that are averaged first, in training alone.
        pad_to: Fewer names are padded to so many with a learned one; 0 pads nothing.
    """

    def __init__(
        self, dims: int, guidance_dims: int, num_heads: int, pooling: int, pad_to: int
    ) -> None:
        super().__init__(dims, guidance_dims, num_heads, nn.ReLU())
        self.pooling, self.pad_to = pooling, pad_to
        if pad_to:
            self.pad_token = nn.Parameter(torch.zeros(dims))
            self.pad_guidance = nn.Parameter(torch.zeros(guidance_dims))

    def forward(self, x: Tensor, text: Tensor) -> Tensor:
        """Update `x`, (K, G, G, D), given `text`, (K, D')."""
        maps = x.permute(0, 3, 1, 2)
        if self.training:
            maps = functional.avg_pool2d(maps, self.pooling, ceil_mode=True)
        y = maps.flatten(2).permute(2, 0, 1)  # Positions, names, channels.
        qkv = self.project(y, text)
        if self.pad_to:
            pad = self.project(self.pad_token, self.pad_guidance)
            qkv = torch.cat([qkv, pad.expand(len(y), max(self.pad_to - len(x), 0), -1)], 1)
        query, key, value = self.heads(qkv)
        y = y + linear_attention(query[:, :, : len(x)], key, value).transpose(1, 2).flatten(2)
        y = (y + self.mlp(y)).permute(1, 2, 0).reshape(maps.shape)
        y = functional.interpolate(y, x.shape[1:3], mode="bilinear", align_corners=True)
        return x + y.permute(0, 2, 3, 1)
