import warnings
from itertools import accumulate

import numpy as np
import pandas as pd
import torch
from mmdet3d.models import Base3DDetector
from mmdet3d.registry import MODELS, TASK_UTILS
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.models.strict_module import StrictModule
from msta3d.ops.boxes import depth_boxes, mask_corners
from msta3d.ops.pooling import mean_rows
from msta3d.ops.seams import TileObjects, join_tiles
from msta3d.ops.tiles import Tiling
from msta3d.ops.voxel_grid import SceneError
from msta3d.structures.decoder_io import DecoderOutput, Padded
from msta3d.structures.errors import InputError
from msta3d.structures.point_batch import PointBatch
from msta3d.structures.sparse_masks import SparseMasks


@MODELS.register_module()
class MSTA3D(StrictModule, Base3DDetector):
    """Multi-scale twin attention for 3D instance segmentation (Tran et al., 2024).

    `inputs["points"]` holds one (N, 3 + C) tensor per scene. The data samples are those of
    `PackSuperpointInputs`. Every part is a config, and widths follow `backbone.out_channels`.

    Args:
        backbone: Turns a `PointBatch` into per-point features.
        pooling: Turns those into per-superpoint features.
        decoder: Turns those into predictions.
        criterion: Turns predictions into losses; None for a model that only predicts.
        post_processor: Turns the last prediction into objects.
        train_cfg: Unused; mmdet3d's `init_model` sets it.
        test_cfg: The fields of a `Tiling`: how much of a scene `predict` takes in one pass.
        data_preprocessor: As in mmengine.
        init_cfg: As in mmengine.
    """

    def __init__(
        self,
        backbone: dict,
        pooling: dict,
        decoder: dict,
        criterion: dict | None,
        post_processor: dict,
        train_cfg: None = None,
        test_cfg: dict | None = None,
        data_preprocessor: dict | None = None,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.backbone = MODELS.build(backbone)
        self.pooling = MODELS.build(
            pooling, default_args={"in_channels": self.backbone.out_channels}
        )
        self.decoder = MODELS.build(
            decoder, default_args={"in_channels": self.pooling.out_channels}
        )
        self.criterion = MODELS.build(criterion) if criterion else None
        self.post_processor = TASK_UTILS.build(post_processor)
        self.tiling = Tiling(**test_cfg or {})

    def extract_feat(self, inputs: dict, samples: list[Det3DDataSample]) -> dict[str, Padded]:
        """Return the pooled features of the "fine" and "coarse" superpoints, each (B, S, C)."""
        points = inputs["points"]
        for scene, sample in zip(points, samples, strict=True):
            _check_ids(scene, sample)
        grid_xyz = [s.get("grid_xyz", p[:, :3]) for p, s in zip(points, samples, strict=True)]
        batch = PointBatch.pack(points, grid_xyz)
        try:
            feats = self.backbone(batch)
        except SceneError as error:
            raise InputError(f"{_name(samples[error.index])}: {error}") from None
        return {scale: self._pool(feats, batch.xyz, samples, scale) for scale in ("fine", "coarse")}

    def _pool(
        self, feats: Tensor, xyz: Tensor, samples: list[Det3DDataSample], scale: str
    ) -> Padded:
        sizes = [sample.num_superpoints[scale] for sample in samples]
        starts = accumulate(sizes, initial=0)
        ids = torch.cat([s.superpoints[scale] + at for s, at in zip(samples, starts, strict=False)])
        pooled, positions = self.pooling(feats, ids, sum(sizes)), mean_rows(xyz, ids, sum(sizes))
        return Padded.pad(list(pooled.split(sizes)), list(positions.split(sizes)))

    def _forward(self, inputs: dict, samples: list[Det3DDataSample]) -> list[DecoderOutput]:
        """Return every prediction of the decoder."""
        return self.decoder(self.extract_feat(inputs, samples))

    def loss(self, inputs: dict, samples: list[Det3DDataSample]) -> dict[str, Tensor]:
        """Return the weighted loss terms."""
        assert self.criterion is not None, "this model was built without a criterion"
        return self.criterion(self._forward(inputs, samples), [s.gt_instances_3d for s in samples])

    def predict(self, inputs: dict, samples: list[Det3DDataSample]) -> list[Det3DDataSample]:
        """Add `pred_instances_3d` to each sample.

        It holds `masks`, `labels_3d`, `scores_3d` and `bboxes_3d`. A box encloses its mask's
        points, in the frame that they had before `CenterPoints`. The masks of a scene that was
        cut into tiles are `SparseMasks`.
        """
        scenes, tiling = list(zip(inputs["points"], samples, strict=True)), self.tiling
        if any(len(points) > tiling.max_points or tiling.too_wide(points) for points, _ in scenes):
            results = [self._predict_large(*scene) for scene in scenes]
        else:
            last = self._forward(inputs, samples)[-1]
            results = [
                self.post_processor(
                    last.scene(index, s.num_superpoints["fine"]), s.superpoints.fine
                )
                for index, s in enumerate(samples)
            ]
        for objects, (points, sample) in zip(results, scenes, strict=True):
            corners = mask_corners(objects.masks, points[:, :3])
            objects.bboxes_3d = depth_boxes(corners, sample.get("center", (0, 0, 0)))
        return self.add_pred_to_datasample(samples, results)

    def _predict_large(self, points: Tensor, sample: Det3DDataSample) -> InstanceData:
        """Return the objects of one scene of any size, without boxes."""
        _check_ids(points, sample)
        ids = [sample.superpoints[scale].cpu().numpy() for scale in ("fine", "coarse")]
        if not self.tiling.too_wide(points):
            return self._predict_part(points, ids[0], ids[1], sample)
        tiles, seen = [], np.zeros(len(points), bool)
        for tile in self.tiling.cut(points[:, :2].cpu().numpy()):
            part = points[torch.from_numpy(tile.rows)]
            if "center" in sample:
                part[:, :3] -= part[:, :3].mean(0)
            fine, used = pd.factorize(ids[0][tile.rows], sort=True)
            found = self._predict_part(part, fine, ids[1][tile.rows], sample)
            arrays = (
                t.cpu().numpy() for t in (found.masks.members, found.labels_3d, found.scores_3d)
            )
            tiles.append(TileObjects(tile.cell, used, np.bincount(fine, tile.weights), *arrays))
            seen[tile.rows] = True
        if seen.mean() < 0.5:
            message = f"{_name(sample)}: most points are too sparse to segment; is it in metres?"
            warnings.warn(message, stacklevel=1)
        table, labels, scores = join_tiles(tiles, sample.num_superpoints["fine"])
        return InstanceData(
            masks=SparseMasks(table, sample.superpoints.fine),
            labels_3d=torch.from_numpy(labels).to(points.device),
            scores_3d=torch.from_numpy(scores).to(points.device),
        )

    def _predict_part(
        self, points: Tensor, fine: np.ndarray, coarse: np.ndarray, scene: Det3DDataSample
    ) -> InstanceData:
        """Return the objects among M points, whose fine superpoints are numbered from 0."""
        read = np.random.default_rng(0).random(len(fine)) < self.tiling.max_points / len(fine)
        if not read.all():
            read |= ~pd.Index(fine).duplicated()  # Every superpoint keeps a point.
        ids = dict(fine=fine[read], coarse=pd.factorize(coarse[read], sort=True)[0])
        sizes = {scale: int(values.max()) + 1 for scale, values in ids.items()}
        sample = Det3DDataSample(metainfo=dict(lidar_path=_name(scene), num_superpoints=sizes))
        sample.superpoints = PointData(**{k: torch.from_numpy(v) for k, v in ids.items()})
        inputs = dict(points=[points[torch.from_numpy(read)]])
        last = self._forward(inputs, [sample.to(points.device)])[-1].scene(0, sizes["fine"])
        return self.post_processor(last, torch.from_numpy(fine).to(points.device))


def _check_ids(points: Tensor, sample: Det3DDataSample) -> None:
    if (count := len(sample.superpoints)) != len(points):
        raise InputError(f"{_name(sample)}: {count} superpoint ids for {len(points)} points")


def _name(sample: Det3DDataSample) -> str:
    return sample.get("lidar_path", "a scene")
