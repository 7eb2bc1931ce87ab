"""mmdet3d's own backbones under our contract."""

from functools import partial
from typing import Any

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.kernels.pooling import mean_rows, take_rows
from msta3d.kernels.sparse_conv.dispatch import conv_backend
from msta3d.kernels.voxel_grid import unpack_keys, voxelize
from msta3d.models.backbones.point_backbone import PointBackbone
from msta3d.models.strict_module import StrictModule
from msta3d.ops.cloud import Cloud
from msta3d.ops.grouping import interpolate_dense
from msta3d.structures.point_batch import PointBatch
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class PointNet2SASSGAdapter(PointBackbone):
    """mmdet3d's `PointNet2SASSG` on scenes of unequal size. It needs CUDA and compiled mmcv.

    Args:
        backbone: Its config, with `in_channels`, `sa_channels` and `fp_channels`. Where those
            stop short of the input points, the last features are interpolated to them.
        voxel_size: As for `PointBackbone`.
        init_cfg: As in mmengine.
    """

    def __init__(
        self, backbone: dict, voxel_size: float | None = None, init_cfg: dict | None = None
    ) -> None:
        super().__init__(backbone["in_channels"], voxel_size=voxel_size, init_cfg=init_cfg)
        self.backbone = MODELS.build(backbone)
        self.global_channels = backbone["sa_channels"][-1][-1]
        self.out_channels = (backbone["fp_channels"] or backbone["sa_channels"])[-1][-1]

    def _encode(self, x: Tensor, cloud: Cloud) -> tuple[dict, list[Tensor]]:
        # Its ball query keeps the first points that it meets, so they must come in no spatial
        # order. Repeats at the end make the sizes equal, and change no maximum.
        orders = [
            torch.randperm(size, generator=torch.Generator().manual_seed(0)).to(x.device)
            for size in cloud.sizes
        ]
        places = torch.arange(max(cloud.sizes), device=x.device)
        scenes = zip(x.split(cloud.sizes), orders, strict=True)
        points = torch.stack([scene[order[places % len(order)]] for scene, order in scenes])
        return self.backbone(points), orders

    def _decode(self, encoded: tuple[dict, list[Tensor]]) -> Tensor:
        out, orders = encoded
        feats = out["fp_features"][-1].mT
        if len(out["fp_xyz"]) < len(out["sa_xyz"]):
            feats = interpolate_dense(feats, out["fp_xyz"][-1], out["sa_xyz"][0])
        return torch.cat([rows[o.argsort()] for rows, o in zip(feats, orders, strict=True)])

    def _summarise(self, encoded: tuple[dict, list[Tensor]]) -> Tensor:
        return encoded[0]["sa_features"][-1].amax(2)


@MODELS.register_module()
@trusted()
class MinkUNetAdapter(StrictModule):
    """mmdet3d's `MinkUNetBackbone` on the voxels' mean [xyz, feats]. Training it needs CUDA.

    Args:
        backbone: Its config, with `in_channels`, `encoder_channels` and `decoder_channels`.
        voxel_size: A voxel's side in metres.
        use_xyz: Whether the position is an input, beside deciding the voxel.
        init_cfg: As in mmengine.
    """

    def __init__(
        self,
        backbone: dict,
        voxel_size: float = 0.02,
        use_xyz: bool = True,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.voxel_size, self.use_xyz = voxel_size, use_xyz
        self.out_channels = self.global_channels = backbone["decoder_channels"][-1]
        widths = {key: list(backbone[key]) for key in ("encoder_channels", "decoder_channels")}
        self.backbone = MODELS.build({**backbone, **widths})  # It alters those lists.
        for module in self.backbone.modules():
            if type(module).__module__.startswith("spconv."):
                vars(module)["_load_from_state_dict"] = partial(_load_as_stored, module)

    def forward(self, batch: PointBatch) -> Tensor:
        """Return each point's features, (N, out_channels)."""
        feats, _, point_to_voxel = self._voxel_features(batch)
        return take_rows(feats, point_to_voxel)

    def encode(self, batch: PointBatch) -> Tensor:
        """Return each scene's mean over its voxels' features, (B, global_channels)."""
        feats, scenes, _ = self._voxel_features(batch)
        return mean_rows(feats, scenes, len(batch.sizes))

    def _voxel_features(self, batch: PointBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Return the voxels' features (V, C) and scenes (V,), and each point's voxel (N,)."""
        xyz = batch.xyz if batch.grid_xyz is None else batch.grid_xyz
        grid, point_to_voxel = voxelize(xyz, batch.sizes, self.voxel_size)
        inputs = torch.cat([batch.xyz, batch.feats], 1) if self.use_xyz else batch.feats
        cells = unpack_keys(grid.keys)
        scenes = cells[:, 0].clone()
        # It sizes the grid by the largest cell, and spconv drops the last slice of an odd size.
        # So every scene ends at the far corner of a grid that halves evenly at every stage.
        period = 2**self.backbone.num_stages
        corner = cells.new_tensor([-(-size // period) * period - 1 for size in grid.shape])
        for scene in cells.split(scenes.bincount().tolist()):
            scene[:, 1:] += corner - scene[:, 1:].amax(0)
        if self.backbone.sparseconv_backend == "spconv":
            conv_backend(xyz.device, "spconv")  # It refuses a build that would crash.
        if self.backbone.sparseconv_backend == "torchsparse":
            cells = cells.roll(-1, 1)
        feats = self.backbone(mean_rows(inputs, point_to_voxel, len(grid)), cells.int())
        return feats, scenes, point_to_voxel


def _load_as_stored(module: nn.Module, *args: Any) -> None:
    """Load as torch does. mmdet3d's version permutes a kernel that comes in a plain dict."""
    nn.Module._load_from_state_dict(module, *args)
