"""The pooled features of each tile of a scene that is too large for one pass."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from mmdet3d.structures import Det3DDataSample, PointData
from torch import Tensor

from msta3d.kernels.pooling import mean_rows
from msta3d.models.msta3d.tiles import Tile, Tiling
from msta3d.ops.numbering import renumber
from msta3d.structures.decoder_io import Padded

SCALES = "fine", "coarse"


class Part(NamedTuple):
    """M points of a scene, as a scene of their own with T superpoints at each scale.

    Attributes:
        points: (M, 3 + C), centred if their scene was.
        shift: That centre, (3,).
        ids: At each scale, their superpoints, numbered from 0, (M,).
        used: At each scale, the scene's numbers of those, (T,) ascending.
    """

    points: Tensor
    shift: Tensor
    ids: dict[str, np.ndarray]
    used: dict[str, np.ndarray]

    @classmethod
    def of(cls, points: Tensor, scene: Det3DDataSample, rows: np.ndarray) -> "Part":
        """Take some rows of a scene's points, (N, 3 + C)."""
        part, ids, used = points[index := torch.from_numpy(rows)], {}, {}
        shift = part[:, :3].mean(0) * ("center" in scene)
        part[:, :3] -= shift
        for scale in SCALES:
            own = scene.superpoints[scale][index].cpu().numpy()
            ids[scale], used[scale] = renumber(own)
        return cls(part, shift, ids, used)

    def pooled(self, values: dict[str, Tensor]) -> dict[str, Padded]:
        """Return its rows of the scene's features, each (S, C), with its own positions."""
        xyz, pooled = self.points[:, :3].contiguous(), {}
        for scale, used in self.used.items():
            places = mean_rows(xyz, torch.from_numpy(self.ids[scale]).to(xyz.device), len(used))
            pooled[scale] = Padded(values[scale][None, used], [len(used)], places[None])
        return pooled


def extract(
    model: Any, points: Tensor, ids: dict[str, np.ndarray], scene: Det3DDataSample
) -> dict[str, Padded]:
    """Run the backbone and the pooling on no more of some points than one pass may take."""
    if len(points) > model.tiling.max_points:
        read = np.random.default_rng(0).random(len(points)) < model.tiling.max_points / len(points)
        for own in ids.values():  # Every superpoint keeps a point.
            read |= ~pd.Index(own).duplicated()
        points, ids = points[torch.from_numpy(read)], {k: own[read] for k, own in ids.items()}
    sizes = {scale: int(own.max()) + 1 for scale, own in ids.items()}
    name = scene.get("lidar_path", "a scene")
    sample = Det3DDataSample(metainfo=dict(lidar_path=name, num_superpoints=sizes))
    sample.superpoints = PointData(**{scale: torch.from_numpy(own) for scale, own in ids.items()})
    return model.extract_feat(dict(points=[points]), [sample.to(points.device)])


def tile_features(
    model: Any, points: Tensor, scene: Det3DDataSample, tiling: Tiling, storeys: list[np.ndarray]
) -> Iterator[tuple[Tile, Part, dict[str, Padded]]]:
    """Yield each tile of a scene, (N, 3 + C), with its pooled features, each (1, T, C).

    A backbone that `is_local` runs once over each place. Any other sees positions or the whole of
    its input, and so has to see each tile as a room of its own.
    """
    xy, shared = points[:, :2].cpu().numpy(), None
    tiles = list(tiling.cut(xy, storeys))
    if getattr(model.backbone, "is_local", False):
        shared = _scene_features(model, points, scene, tiling.blocks(xy, tiles))
    for tile in tiles:
        part = Part.of(points, scene, tile.rows)
        yield (
            tile,
            part,
            part.pooled(shared) if shared else extract(model, part.points, part.ids, scene),
        )


def _scene_features(
    model: Any, points: Tensor, scene: Det3DDataSample, blocks: Iterator[tuple[np.ndarray, ...]]
) -> dict[str, Tensor]:
    """Return the features of all superpoints, each (S, C), from the blocks that own them."""
    width = model.pooling.out_channels
    sums = {scale: points.new_zeros(scene.num_superpoints[scale], width + 1) for scale in SCALES}
    for rows, own in blocks:
        part = Part.of(points, scene, rows)
        for scale, found in extract(model, part.points, part.ids, scene).items():
            sight = points.new_tensor(np.bincount(part.ids[scale], own))[:, None]
            sums[scale][part.used[scale]] += torch.cat([sight * found.values[0], sight], 1)
    return {scale: both[:, :-1] / both[:, -1:].clamp(min=1) for scale, both in sums.items()}
