import inspect
import warnings
from collections.abc import Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from mmdet3d.models import Base3DDetector
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData
from torch import Tensor, nn

from msta3d.kernels.precision import int16_products
from msta3d.kernels.voxel_grid import SceneError
from msta3d.models.msta3d.feature_cache import FeatureCache
from msta3d.models.msta3d.head import Head
from msta3d.models.msta3d.host_masks import prepare_transfer
from msta3d.models.msta3d.instance_head import InstanceHead
from msta3d.models.msta3d.seams import TileObjects, join_tiles
from msta3d.models.msta3d.semantic_head import match_semantic_weights
from msta3d.models.msta3d.tile_features import SCALES, extract, tile_features
from msta3d.models.msta3d.tiles import Tiling
from msta3d.structures.class_weights import Adaptable
from msta3d.structures.decoder_io import DecoderOutput, Padded
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_passes
from msta3d.structures.point_batch import PointBatch
from msta3d.structures.sparse_masks import SparseMasks
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted("feature_cache")
class MSTA3D(InstanceHead, Base3DDetector, Adaptable):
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
        test_cfg: The fields of a `Tiling`: how much of a scene `predict` takes in one pass;
            `passes`: how many turned copies of a scan the inferencer merges by default; and
            `int16`: whether the backbone rounds its factors on a CPU, as it does by default.
        data_preprocessor: As in mmengine.
        init_cfg: As in mmengine.
        loss_regularization: As in `EncoderDecoder3D`: a loss, or a list of them, that is called
            with `model.modules()`.
        heads: Further `Head`s under any names, in the order in which they run. None drops one.
        frozen: The parts that training leaves alone, such as "backbone". A name of `heads` stands
            for all of that head's parts, and the head then adds no loss.
        feature_cache: A folder for the features of a frozen backbone and pooling. It suits only
            pipelines without random steps: each distinct input takes a file.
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
        heads: dict[str, dict | None] | None = None,
        frozen: Sequence[str] = (),
        feature_cache: str | None = None,
    ) -> None:
        super().__init__(data_preprocessor=data_preprocessor, init_cfg=init_cfg)
        self.data_preprocessor.register_forward_pre_hook(prepare_transfer)
        self.backbone = MODELS.build(backbone)
        self.frozen = frozen = (frozen,) if isinstance(frozen, str) else tuple(frozen)
        self.build_head(
            self.backbone.out_channels, pooling, decoder, criterion, post_processor, frozen
        )
        penalties = loss_regularization or []
        self.loss_regularization = nn.ModuleList(
            map(MODELS.build, [penalties] if isinstance(penalties, dict) else penalties)
        )
        limits = dict(test_cfg or {})
        self.passes, self.int16 = limits.pop("passes", 1), limits.pop("int16", True)
        self.tiling = Tiling(**limits)
        check_passes(self.passes, "test_cfg.passes")
        if feature_cache and not {"backbone", "pooling"} <= set(frozen):
            raise ValueError("feature_cache needs 'backbone' and 'pooling' among the frozen parts")
        self.feature_cache, self._settings = feature_cache, str([backbone, pooling])
        self._cache: FeatureCache | None = None
        self.heads: dict[str, Head] = {
            name: MODELS.build(head, default_args=dict(model=self))
            for name, head in (heads or {}).items()
            if head
        }
        self.open_vocabulary = any(head.open_vocabulary for head in self.heads.values())
        for part in self._frozen_parts():
            part.requires_grad_(False)
        self.train()

    def _frozen_parts(self) -> list[nn.Module | nn.Parameter]:
        names = (self.heads[name].parts if name in self.heads else [name] for name in self.frozen)
        parts = (attrgetter(name)(self) for name in chain(*names))
        return [part for part in parts if part is not None]

    def train(self, mode: bool = True) -> "MSTA3D":
        """Set the mode. Frozen parts keep their statistics."""
        super().train(mode)
        for part in self._frozen_parts():
            if isinstance(part, nn.Module):
                part.eval()
        self._cache = None  # Weights may have been loaded since.
        return self

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        match_semantic_weights(state_dict, self.state_dict(prefix=prefix), prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def adapt_weights(
        self, weights: dict[str, Tensor], prefix: str, saved: list[str], classes: list[str]
    ) -> dict[str, Tensor]:
        """Start what `weights` lack of the heads afresh, and let each head fit the rest."""
        given = {k.removeprefix(prefix): v for k, v in weights.items() if k.startswith(prefix)}
        parts = {part for head in self.heads.values() for part in head.parts}
        own = self.state_dict()
        new = {key: own[key] for key in own.keys() - given.keys() if key.split(".")[0] in parts}
        for head in self.heads.values():
            new |= head.adapt_weights(given, saved, classes)
        return {prefix + key: value for key, value in new.items()}

    def extract_feat(self, inputs: dict, samples: list[Det3DDataSample]) -> dict[str, Padded]:
        """Return the pooled features of the "fine" and "coarse" superpoints, each (B, S, C)."""
        if not self.feature_cache:
            return self._extract(inputs["points"], samples)
        if self._cache is None:
            weights = [*self.backbone.state_dict().values(), *self.pooling.parameters()]
            self._cache = FeatureCache(self.feature_cache, self._settings, weights)
        return self._cache(self._extract, inputs["points"], samples)

    def _extract(self, points: list[Tensor], samples: list[Det3DDataSample]) -> dict[str, Padded]:
        for scene, sample in zip(points, samples, strict=True):
            _check_ids(scene, sample)
        grid_xyz = [s.get("grid_xyz", p[:, :3]) for p, s in zip(points, samples, strict=True)]
        batch = PointBatch.pack(points, grid_xyz)
        try:
            with int16_products(self.int16 and not self.training):
                feats = self.backbone(batch)
        except SceneError as error:
            raise InputError(f"{_name(samples[error.index])}: {error}") from None
        return self.pool(feats, torch.cat(points) if points[1:] else points[0], samples)

    def _forward(self, inputs: dict, samples: list[Det3DDataSample]) -> list[DecoderOutput]:
        """Return every prediction of the decoder."""
        return self.decoder(self.extract_feat(inputs, samples))

    def _last(self, inputs: dict, samples: list[Det3DDataSample]) -> tuple[DecoderOutput, Padded]:
        """Return the last prediction alone, and the fine superpoints' features, (B, S, C)."""
        pooled = self.extract_feat(inputs, samples)
        return self.decoder(pooled, last_only=True)[-1], pooled["fine"]

    def loss(self, inputs: dict, samples: list[Det3DDataSample]) -> dict[str, Tensor]:
        """Return the weighted loss terms. Those that heads give under one name are summed."""
        pooled, losses = self.extract_feat(inputs, samples), {}
        heads = [head for name, head in self.heads.items() if name not in self.frozen]
        fixed = {"backbone", "pooling", "decoder"} <= set(self.frozen)
        if not fixed and not any(head.trains_decoder for head in heads):
            losses = self.loss_by_feat(self.decoder(pooled), samples)
        if borders := pooled["fine"].borders:
            losses["loss_border"] = self.pooling.loss(borders, samples, self.decoder.num_classes)
        for head in heads:
            for name, term in head.loss(inputs["points"], samples, pooled).items():
                losses[name] = losses.get(name, 0) + term
        return losses | self.penalties()

    def penalties(self) -> dict[str, Tensor]:
        """Return the sum of `loss_regularization` for the last forward pass, if there is any."""
        terms = [loss(self.modules()) for loss in self.loss_regularization]
        return dict(loss_regularize=sum(terms[1:], terms[0])) if terms else {}

    def predict(self, inputs: dict, samples: list[Det3DDataSample]) -> list[Det3DDataSample]:
        """Add `pred_instances_3d` to each sample, and then let each head add to the sample.

        It holds `masks`, `labels_3d`, `scores_3d` and `bboxes_3d`. A box encloses its mask's
        points, in the frame that they had before `CenterPoints`. The masks of a scene that was
        cut into storeys or tiles are `SparseMasks`.
        """
        self.predict_superpoints(inputs, samples)
        return list(map(self.finish, inputs["points"], samples))

    def predict_superpoints(
        self, inputs: dict, samples: list[Det3DDataSample]
    ) -> list[Det3DDataSample]:
        """As `predict`, without what `finish` adds. Merging several passes needs no more.

        A sample may say each point's `storey`, (N,), which is otherwise found. A turned copy that
        is taken whole keeps its `query_logits`, (Q, S), for the merging.
        """
        scenes = list(zip(inputs["points"], samples, map(self._tiling, samples), strict=True))
        storeys = [own.storeys(points, sample.get("storey")) for points, sample, own in scenes]
        if any(storeys) or any(len(p) > own.max_points or own.too_wide(p) for p, _, own in scenes):
            parts = map(self._predict_large, inputs["points"], samples, storeys)
            results, feats = zip(*parts, strict=True)
        else:
            last, fine = self._last(inputs, samples)
            results = tuple(self.objects_by_feat(last, samples))
            feats = tuple(fine.scene(index).values[0] for index in range(len(samples)))
            for index, sample in enumerate(samples):
                if "copy_scale" in sample:
                    sample.query_logits = last.scene(index, fine.sizes[index]).mask_logits
        self.add_pred_to_datasample(samples, list(results))
        for head in self.heads.values():
            for points, sample, rows in zip(inputs["points"], samples, feats, strict=True):
                head.predict(points, sample, rows)
        return samples

    def finish(self, points: Tensor, sample: Det3DDataSample) -> Det3DDataSample:
        """Add to a sample the boxes, and the labels of each of its points, (N, 3 + C)."""
        self.add_boxes(sample.pred_instances_3d, points, sample)
        for head in self.heads.values():
            head.finish(sample)
        self.add_point_masks(sample)
        return sample

    def _tiling(self, sample: Det3DDataSample) -> Tiling:
        """Return a sample's limits. A turned copy of a scene says its `copy_scale`."""
        return self.tiling.for_copy(sample.copy_scale) if "copy_scale" in sample else self.tiling

    def _predict_large(
        self, points: Tensor, sample: Det3DDataSample, storeys: list[np.ndarray]
    ) -> tuple[InstanceData, Tensor]:
        """Return the objects of one scene of any size, without boxes, and its features, (S, C)."""
        _check_ids(points, sample)
        tiling = self._tiling(sample)
        if not (storeys or tiling.too_wide(points)):
            ids = {scale: sample.superpoints[scale].cpu().numpy() for scale in SCALES}
            pooled = extract(self, points, ids, sample)
            return self._objects(pooled, ids["fine"]), pooled["fine"].values[0]
        tiles, seen, size = [], np.zeros(len(points), bool), sample.num_superpoints["fine"]
        sums, totals = points.new_zeros(size, self.pooling.out_channels), points.new_zeros(size, 1)
        for tile, part, pooled in tile_features(self, points, sample, tiling, storeys):
            fine, used, feats = part.ids["fine"], part.used["fine"], pooled["fine"].values[0]
            found = self._objects(pooled, fine)
            arrays = (
                t.cpu().numpy() for t in (found.masks.members, found.labels_3d, found.scores_3d)
            )
            tiles.append(TileObjects(tile.cell, used, np.bincount(fine, tile.weights), *arrays))
            seen[tile.rows] = True
            rows = torch.from_numpy(used).to(points.device)
            sight = points.new_tensor(tiles[-1].sight)[:, None]
            sums.index_add_(0, rows, sight * feats)
            totals.index_add_(0, rows, sight)
        if seen.mean() < 0.5:
            message = f"{_name(sample)}: most points are too sparse to segment; is it in metres?"
            warnings.warn(message, stacklevel=1)
        table, labels, scores = join_tiles(tiles, size)
        objects = InstanceData(
            masks=SparseMasks(table, sample.superpoints.fine),
            labels_3d=torch.from_numpy(labels).to(points.device),
            scores_3d=torch.from_numpy(scores).to(points.device),
        )
        return objects, sums.div_(totals.clamp(min=1e-12))

    def _objects(self, pooled: dict[str, Padded], fine: np.ndarray) -> InstanceData:
        """Decode one scene, whose points have the superpoints `fine`, (N,)."""
        last, feats = self.decoder(pooled, last_only=True)[-1], pooled["fine"]
        superpoints = torch.from_numpy(fine).to(feats.values.device)
        return self.post_processor(last.scene(0, feats.sizes[0]), superpoints)


def with_head(name: str, kind: str, settings: dict) -> dict:
    """Return the arguments of `MSTA3D`, where the `settings` that it does not take make a head."""
    taken = inspect.signature(MSTA3D).parameters
    own = {key: value for key, value in settings.items() if key in taken}
    head = {key: value for key, value in settings.items() if key not in taken}
    return own | dict(heads={name: dict(head, type=kind), **(own.get("heads") or {})})


def _check_ids(points: Tensor, sample: Det3DDataSample) -> None:
    if (count := len(sample.superpoints)) != len(points):
        raise InputError(f"{_name(sample)}: {count} superpoint ids for {len(points)} points")


def _name(sample: Det3DDataSample) -> str:
    return sample.get("lidar_path", "a scene")
