import torch
from torch import Tensor, nn


class GuidedUpsampling(nn.Module):
    """Doubles the side of each name's map, with an inner layer of the encoder as guidance.

    Args:
        in_channels: D.
        out_channels: D', a multiple of 16.
        inner_channels: The width of the encoder.
        guidance_channels: The guidance's width once it is enlarged, and once it is projected.
        stride: How many times the output's side is the patch grid's.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        inner_channels: int,
        guidance_channels: tuple[int, int],
        stride: int,
    ) -> None:
        super().__init__()
        wide, narrow = guidance_channels
        self.enlarge_guidance = nn.ConvTranspose2d(inner_channels, wide, stride, stride)
        self.project_guidance = nn.Sequential(nn.Conv2d(wide, narrow, 3, padding=1), nn.ReLU())
        self.enlarge = nn.ConvTranspose2d(in_channels, in_channels - narrow, 2, 2)
        self.convs = nn.Sequential()
        for channels in (in_channels, out_channels):
            self.convs.append(nn.Conv2d(channels, out_channels, 3, padding=1, bias=False))
            self.convs.append(nn.GroupNorm(out_channels // 16, out_channels))
            self.convs.append(nn.ReLU(inplace=True))

    def forward(self, x: Tensor, inner: Tensor) -> Tensor:
        """Turn `x`, (K, D, S, S), into (K, D', 2 S, 2 S), given `inner`, (C, G, G)."""
        guidance = self.project_guidance(self.enlarge_guidance(inner[None]))
        parts = self.enlarge(x), guidance.expand(len(x), -1, -1, -1)
        return self.convs(torch.cat(parts, 1))
