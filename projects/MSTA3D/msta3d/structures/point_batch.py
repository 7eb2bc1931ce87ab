from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class PointBatch:
    """Scenes of unequal size, packed end to end: what every backbone takes.

    Attributes:
        xyz: Positions in metres, (N, 3).
        feats: Every other input channel, (N, C).
        offsets: Scene b owns the rows from `offsets[b]` to `offsets[b + 1]`, (B + 1,). It stays
            on the host, so that reading it never waits for a GPU.
        grid_xyz: Distorted positions that decide the voxels in place of `xyz`, (N, 3), or None.
    """

    xyz: Tensor
    feats: Tensor
    offsets: Tensor
    grid_xyz: Tensor | None = None

    def __post_init__(self) -> None:
        lengths = {len(rows) for rows in (self.xyz, self.feats, self.grid_xyz) if rows is not None}
        if lengths != {int(self.offsets[-1])}:
            raise ValueError(f"arrays of {sorted(lengths)} rows for {int(self.offsets[-1])} points")

    @classmethod
    def pack(cls, points: list[Tensor], grid_xyz: list[Tensor] | None = None) -> "PointBatch":
        """Join scenes, each (N_b, 3 + C) with the position first, as mmdet3d holds them."""
        joined = torch.cat(points)
        offsets = torch.tensor([0, *map(len, points)]).cumsum(0)
        return cls(joined[:, :3], joined[:, 3:], offsets, torch.cat(grid_xyz) if grid_xyz else None)

    @property
    def sizes(self) -> list[int]:
        """The number of points in each scene."""
        return self.offsets.diff().tolist()
