import warnings

import numpy as np
import pandas as pd
import torch
from mmdet3d.models import Base3DDetector
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.structures import InstanceData
from torch import Tensor, nn

from msta3d.kernels.voxel_grid import SceneError
from msta3d.models.msta3d.host_masks import prepare_transfer
from msta3d.models.msta3d.instance_head import InstanceHead
from msta3d.models.msta3d.seams import TileObjects, join_tiles
from msta3d.models.msta3d.tiles import Tiling
from msta3d.structures.decoder_io import DecoderOutput, Padded
from msta3d.structures.errors import InputError
from msta3d.structures.point_batch import PointBatch
from msta3d.structures.sparse_masks import SparseMasks
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class MSTA3D(InstanceHead, Base3DDetector):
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
        loss_regularization: As in `EncoderDecoder3D`: a loss, or a list of them, that is called
            with `model.modules()`.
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
        loss_regularization: dict | list[dict] | None = None,
    ) -> None:
        super().__init__(data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.data_preprocessor.register_forward_pre_hook(prepare_transfer)
        self.backbone = MODELS.build(backbone)
        self.build_head(self.backbone.out_channels, pooling, decoder, criterion, post_processor)
        penalties = loss_regularization or []
        self.loss_regularization = nn.ModuleList(
            map(MODELS.build, [penalties] if isinstance(penalties, dict) else penalties)
        )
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
        return self.pool(feats, batch.xyz, samples)

    def _forward(self, inputs: dict, samples: list[Det3DDataSample]) -> list[DecoderOutput]:
        """Return every prediction of the decoder."""
        return self.decoder(self.extract_feat(inputs, samples))

    def _last(self, inputs: dict, samples: list[Det3DDataSample]) -> DecoderOutput:
        """Return the last prediction, without the work that only the others need."""
        return self.decoder(self.extract_feat(inputs, samples), last_only=True)[-1]

    def loss(self, inputs: dict, samples: list[Det3DDataSample]) -> dict[str, Tensor]:
        """Return the weighted loss terms."""
        return self.loss_by_feat(self._forward(inputs, samples), samples) | self.penalties()

    def penalties(self) -> dict[str, Tensor]:
        """Return the sum of `loss_regularization` for the last forward pass, if there is any."""
        terms = [loss(self.modules()) for loss in self.loss_regularization]
        return dict(loss_regularize=sum(terms[1:], terms[0])) if terms else {}

    def predict(self, inputs: dict, samples: list[Det3DDataSample]) -> list[Det3DDataSample]:
        """Add `pred_instances_3d` to each sample.

        It holds `masks`, `labels_3d`, `scores_3d` and `bboxes_3d`. A box encloses its mask's
        points, in the frame that they had before `CenterPoints`. The masks of a scene that was
        cut into tiles are `SparseMasks`.
        """
        scenes, tiling = list(zip(inputs["points"], samples, strict=True)), self.tiling
        if any(len(points) > tiling.max_points or tiling.too_wide(points) for points, _ in scenes):
            results = [self.add_boxes(self._predict_large(*scene), *scene) for scene in scenes]
        else:
            results = self.predict_by_feat(self._last(inputs, samples), inputs["points"], samples)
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
        inputs, (sample,) = self.thinned(points, fine, coarse, scene)
        last = self._last(inputs, [sample]).scene(0, sample.num_superpoints["fine"])
        return self.post_processor(last, torch.from_numpy(fine).to(points.device))

    def thinned(
        self, points: Tensor, fine: np.ndarray, coarse: np.ndarray, scene: Det3DDataSample
    ) -> tuple[dict, list[Det3DDataSample]]:
        """Return a batch of one scene, with no more of these points than one pass may take."""
        read = np.random.default_rng(0).random(len(fine)) < self.tiling.max_points / len(fine)
        if not read.all():
            read |= ~pd.Index(fine).duplicated()  # Every superpoint keeps a point.
        ids = dict(fine=fine[read], coarse=pd.factorize(coarse[read], sort=True)[0])
        sizes = {scale: int(values.max()) + 1 for scale, values in ids.items()}
        sample = Det3DDataSample(metainfo=dict(lidar_path=_name(scene), num_superpoints=sizes))
        sample.superpoints = PointData(**{k: torch.from_numpy(v) for k, v in ids.items()})
        return dict(points=[points[torch.from_numpy(read)]]), [sample.to(points.device)]


def _check_ids(points: Tensor, sample: Det3DDataSample) -> None:
    if (count := len(sample.superpoints)) != len(points):
        raise InputError(f"{_name(sample)}: {count} superpoint ids for {len(points)} points")


def _name(sample: Det3DDataSample) -> str:
    return sample.get("lidar_path", "a scene")
