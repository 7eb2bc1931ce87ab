from itertools import accumulate

import torch
from mmdet3d.models import Base3DDetector
from mmdet3d.registry import MODELS, TASK_UTILS
from mmdet3d.structures import Det3DDataSample
from torch import Tensor

from msta3d.models.strict_module import StrictModule
from msta3d.ops.boxes import depth_boxes, mask_corners
from msta3d.ops.pooling import mean_rows
from msta3d.ops.voxel_grid import SceneError
from msta3d.structures.decoder_io import DecoderOutput, Padded
from msta3d.structures.errors import InputError
from msta3d.structures.point_batch import PointBatch


@MODELS.register_module()
class MSTA3D(StrictModule, Base3DDetector):
    """Multi-scale twin attention for 3D instance segmentation (Tran et al., 2024).

    `inputs["points"]` holds one (N, 3 + C) tensor per scene. The data samples are those of
    `PackSuperpointInputs`. Every part is a config, and widths follow `backbone.out_channels`.

    Args:
        backbone: Turns a `PointBatch` into per-point features.
        pooling: Turns those into per-superpoint features.
        decoder: Turns those into predictions.
        criterion: Turns predictions into losses.
        post_processor: Turns the last prediction into objects.
        train_cfg: Unused; mmdet3d's `init_model` sets it.
        data_preprocessor: As in mmengine.
        init_cfg: As in mmengine.
    """

    def __init__(
        self,
        backbone: dict,
        pooling: dict,
        decoder: dict,
        criterion: dict,
        post_processor: dict,
        train_cfg: None = None,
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
        self.criterion = MODELS.build(criterion)
        self.post_processor = TASK_UTILS.build(post_processor)

    def extract_feat(self, inputs: dict, samples: list[Det3DDataSample]) -> dict[str, Padded]:
        """Return the pooled features of the "fine" and "coarse" superpoints, each (B, S, C)."""
        points = inputs["points"]
        for scene, sample in zip(points, samples, strict=True):
            if len(sample.superpoints) != len(scene):
                count = len(sample.superpoints)
                raise InputError(f"{_name(sample)}: {count} superpoint ids for {len(scene)} points")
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
        return self.criterion(self._forward(inputs, samples), [s.gt_instances_3d for s in samples])

    def predict(self, inputs: dict, samples: list[Det3DDataSample]) -> list[Det3DDataSample]:
        """Add `pred_instances_3d` to each sample.

        It holds `masks`, `labels_3d`, `scores_3d` and `bboxes_3d`. A box encloses its mask's
        points, in the frame that they had before `CenterPoints`.
        """
        last = self._forward(inputs, samples)[-1]
        results = []
        for index, (points, sample) in enumerate(zip(inputs["points"], samples, strict=True)):
            scene = last.scene(index, sample.num_superpoints["fine"])
            objects = self.post_processor(scene, sample.superpoints.fine)
            corners = mask_corners(objects.masks, points[:, :3])
            objects.bboxes_3d = depth_boxes(corners, sample.get("center", (0, 0, 0)))
            results.append(objects)
        return self.add_pred_to_datasample(samples, results)


def _name(sample: Det3DDataSample) -> str:
    return sample.get("lidar_path", "a scene")
