import torch
from mmdet3d.registry import MODELS
from torch import nn


@MODELS.register_module()
class PointMLP(nn.Sequential):
    """A backbone in which no point sees another. `batch` is a `PointBatch`."""

    def __init__(self, in_channels=6, channels=64):
        super().__init__()
        for width in (in_channels, channels, channels):
            self.extend([nn.Linear(width, channels), nn.BatchNorm1d(channels), nn.ReLU()])
        self.out_channels = self.global_channels = channels

    def forward(self, batch):  # (N, out_channels)
        return super().forward(torch.cat([batch.xyz, batch.feats], 1))

    def encode(self, batch):  # (B, global_channels); only classification calls it.
        return torch.stack([scene.amax(0) for scene in self(batch).split(batch.sizes)])
