"""Every array of the reference file, from the raw points, on each back end."""

from importlib.util import find_spec

import numpy as np
import pytest
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import DepthPoints
from mmengine import Config
from mmengine.dataset import Compose
from mmengine.structures import InstanceData

from msta3d.apis.configs import config_path
from msta3d.fileio.authors_checkpoint import convert_name, convert_weights
from msta3d.kernels.voxel_grid import unpack_keys
from msta3d.models.msta3d.criterion import box_iou, mask_iou
from msta3d.structures.decoder_io import DecoderOutput, Padded
from msta3d.structures.point_batch import PointBatch

pytestmark = [pytest.mark.golden, pytest.mark.usefixtures("plugin")]

SCALES = {"h": "fine", "l": "coarse"}
TERMS = dict(cls=0.5, mask=1, dice=1, mask_score=0.5, box=1, box_score=0.5)


def needs(package):
    return pytest.mark.skipif(not find_spec(package), reason=f"{package} is not installed")


class Reference:
    """The reference arrays, which remembers those that were compared."""

    def __init__(self, path):
        self.arrays, self.compared = dict(np.load(path)), set()
        self.scenes = range(sum(key.endswith(".xyz") for key in self.arrays))

    def __getitem__(self, key):
        return self.arrays[key]

    def check(self, key, value, tolerance=1e-4):
        expected = self[key]
        value = np.asarray(value.detach().cpu() if torch.is_tensor(value) else value)
        self.compared.add(key)
        assert value.shape == expected.shape, key
        if expected.dtype.kind != "f":
            np.testing.assert_array_equal(value, expected, key)
        elif expected.size:
            assert np.abs(value - expected).max() <= tolerance * np.abs(expected).max(), key


def load_scenes(ref, cfg, scenes, model):
    """Run the shipped test pipeline's last steps on the raw arrays."""
    classes, pipeline, packed = int(ref["config.num_classes"]), Compose(cfg.normalize), []
    for s in scenes:
        points = np.c_[ref[f"scene{s}.xyz"], ref[f"scene{s}.rgb"]]
        semantic = ref[f"scene{s}.semantic"].astype(np.int64)
        scene = dict(
            points=DepthPoints(points, points_dim=6, attribute_dims=dict(color=[3, 4, 5])),
            superpoints=np.stack([ref[f"scene{s}.superpoints_{k}"] for k in SCALES], 1),
            pts_semantic_mask=np.where(semantic >= 2, semantic - 2, classes),
            pts_instance_mask=ref[f"scene{s}.instance"],
            seg_label_mapping=np.array([classes]),
        )
        packed.append(pipeline(scene))
    inputs = dict(points=[scene["inputs"]["points"] for scene in packed])
    batch = model.data_preprocessor(
        dict(inputs=inputs, data_samples=[p["data_samples"] for p in packed])
    )
    return batch["inputs"], batch["data_samples"]


def record(module):
    outputs = []
    module.register_forward_hook(lambda *call: outputs.append(call[2].clone()))
    return outputs


def check_backbone(ref, model, inputs, samples):
    backbone = model.backbone
    grid, point_to_voxel, feats = backbone.voxelize(PointBatch.pack(inputs["points"]))
    # The reference numbers its voxels by first appearance.
    order = torch.from_numpy(np.argsort(np.unique(point_to_voxel.cpu(), return_index=True)[1]))
    ref.check("voxel.coords", unpack_keys(grid.keys)[order])
    ref.check("voxel.point_to_voxel", order.argsort()[point_to_voxel.cpu()])
    ref.check("voxel.spatial_shape", grid.shape)
    ref.check("voxel.feats", feats[order])
    stem, out = record(backbone.stem), record(backbone.out)
    levels = [record(stage[0]) for stage in backbone.encoder]
    pooled = model.extract_feat(inputs, samples)
    ref.check("backbone.stem", stem[0][order])
    ref.check("backbone.out", out[0][order])
    ref.check("backbone.level_sizes", [len(level[0]) for level in levels])
    for short, scale in SCALES.items():
        ref.check(f"pooled.{short}", pooled[scale].values[pooled[scale].valid])
        ref.check(f"pooled.offsets_{short}", np.cumsum([0, *pooled[scale].sizes]))
    return pooled


def check_decoder(ref, decoder, pooled):
    first = dict(
        cross=record(decoder.layers[0].cross_attn), self=record(decoder.layers[0].self_attn)
    )
    queries, normed = [record(layer) for layer in decoder.layers], record(decoder.out_norm)
    outputs = decoder(pooled)
    for step, (both,) in first.items():
        for short, branch in zip(SCALES, both.chunk(2), strict=True):
            ref.check(f"dec.layer1.{step}_{short}", branch)
    ref.check("dec.queries", torch.stack([calls[0] for calls in queries]))
    stacked = DecoderOutput.stack(outputs)
    ref.check("pred.cls", stacked.cls_logits)
    ref.check("pred.score", stacked.mask_scores)
    ref.check("pred.box", stacked.boxes)
    ref.check("pred.box_score", stacked.box_scores)
    coarse_feats = decoder.mask_proj(pooled["coarse"].values)
    coarse = torch.stack([decoder.coarse_mask_logits(x, coarse_feats) for x in normed])
    for s in ref.scenes:
        ref.check(f"scene{s}.pred.mask", stacked.mask_logits[:, s, :, : pooled["fine"].sizes[s]])
        ref.check(f"scene{s}.pred.mask_low", coarse[:, s, :, : pooled["coarse"].sizes[s]])
    return outputs


def check_criterion(ref, criterion, outputs, targets):
    for s, target in enumerate(targets):
        masks = target.superpoint_masks
        ref.check(f"scene{s}.gt.labels", target.labels_3d)
        ref.check(f"scene{s}.gt.boxes", target.corners)
        ref.check(f"scene{s}.gt.masks", masks)
        scene = DecoderOutput.stack([output.scene(s, masks.shape[1]) for output in outputs])
        ref.check(f"scene{s}.match.cost", criterion.matcher.cost(scene, target), 5e-4)
        queries, objects = criterion.matcher(scene, target)
        matched = torch.arange(len(outputs))[:, None], queries.gather(1, objects.argsort(1))
        ref.check(f"scene{s}.match.query", matched[1])
        ref.check(f"scene{s}.match.mask_iou", mask_iou(scene.mask_logits[matched], masks), 5e-4)
        ref.check(f"scene{s}.match.box_iou", box_iou(scene.boxes[matched], target.corners), 5e-4)
    alone = [criterion([output], targets) for output in outputs]
    ref.check("loss.terms", [[t[f"loss_{k}"].item() / w for k, w in TERMS.items()] for t in alone])
    ref.check("loss.total", sum(criterion(outputs, targets).values()))


def check_gradients(ref, model, rows, targets, tolerance):
    """Start from `rows`, each scale's pooled features with the scenes joined."""
    rows = {short: values.detach().clone().requires_grad_() for short, values in rows.items()}
    pooled = {
        scale: Padded.pad(rows[short].split(np.diff(ref[f"pooled.offsets_{short}"]).tolist()))
        for short, scale in SCALES.items()
    }
    model.zero_grad()
    sum(model.criterion(model.decoder(pooled), targets).values()).backward()
    for short in SCALES:
        ref.check(f"grad.pooled_{short}", rows[short].grad, tolerance)
    for key in filter(lambda key: key.startswith("grad.decoder."), ref.arrays):
        weight = model.get_parameter(convert_name(key.removeprefix("grad.")))
        ref.check(key, weight.grad, tolerance)


def check_inference(ref, model, inputs, samples):
    ref.check(
        "infer.spatial_shape", model.backbone.voxelize(PointBatch.pack(inputs["points"]))[0].shape
    )
    pooled = model.extract_feat(inputs, samples)
    for short, scale in SCALES.items():
        ref.check(f"infer.pooled_{short}", pooled[scale].values[0])
    objects = model(inputs, samples, mode="predict")[0].pred_instances_3d
    ref.check("infer.scores", objects.scores_3d)
    ref.check("infer.labels", objects.labels_3d)
    ref.check("infer.queries", objects.queries)
    ref.check("infer.masks", objects.masks.dense())


@pytest.mark.parametrize(
    ("device", "conv", "pooling"),
    [
        ("cpu", "numba", "numba"),
        ("cpu", "torch", "torch"),
        pytest.param("cpu", "spconv", "torch", marks=needs("spconv")),
        pytest.param("cpu", "numba", "torch_scatter", marks=needs("torch_scatter")),
        pytest.param("cuda", "torch", "torch", marks=pytest.mark.gpu),
        pytest.param("cuda", "auto", "auto", marks=pytest.mark.gpu),
    ],
)
def test_every_reference_array(golden_file, golden_model, device, conv, pooling):
    ref = Reference(golden_file)
    cfg = Config.fromfile(config_path("msta3d_unet_1xb2-512e_scannet"))
    cfg.merge_from_dict(
        golden_model | {"model.backbone.backend": conv, "model.pooling.backend": pooling}
    )
    model = MODELS.build(cfg.model)
    state = {k[6:]: torch.from_numpy(v) for k, v in ref.arrays.items() if k.startswith("state.")}
    model.load_state_dict(convert_weights(state))
    model.to(device).eval()
    inputs, samples = load_scenes(ref, cfg, ref.scenes, model)
    targets = [sample.gt_instances_3d for sample in samples]

    with torch.no_grad():
        pooled = check_backbone(ref, model, inputs, samples)
        check_criterion(ref, model.criterion, check_decoder(ref, model.decoder, pooled), targets)
        check_inference(ref, model, *load_scenes(ref, cfg, [0], model))

    own = {short: pooled[scale].values[pooled[scale].valid] for short, scale in SCALES.items()}
    check_gradients(ref, model, own, targets, 3e-3)

    def stored(key):
        return torch.from_numpy(ref[key]).to(device)

    stored_targets = [
        InstanceData(
            labels_3d=stored(f"scene{s}.gt.labels").long(),
            corners=stored(f"scene{s}.gt.boxes"),
            superpoint_masks=stored(f"scene{s}.gt.masks").bool(),
        )
        for s in ref.scenes
    ]
    check_gradients(ref, model, {k: stored(f"pooled.{k}") for k in SCALES}, stored_targets, 2e-4)

    with torch.no_grad():
        fine = model.train().extract_feat(inputs, samples)["fine"]
    ref.check("train.pooled_h", fine.values[fine.valid])
    ref.check("train.output_layer.running_mean", model.backbone.out.norm.running_mean)
    ref.check("train.output_layer.running_var", model.backbone.out.norm.running_var)

    given = ("xyz", "rgb", "superpoints_h", "superpoints_l", "semantic", "instance")
    outputs = {
        k for k in ref.arrays if not (k.startswith(("config.", "state.")) or k.endswith(given))
    }
    assert ref.compared == outputs
