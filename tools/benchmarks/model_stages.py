"""The full-size networks, with random weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from mmengine.optim import OptimWrapper
from torch import Tensor, nn

from baselines import pipeline
from baselines.unet import UNet
from benchmarks import recipes
from benchmarks.comparison import Case, Comparison, Side
from benchmarks.scenes import PAPER, PLUS, ROOM_POINTS
from msta3d.kernels.devices import cpu_has_bfloat16, spconv_fault, triton_fault
from msta3d.kernels.sparse_conv.dispatch import sparse_conv
from msta3d.kernels.voxel_grid import Rules, voxelize
from msta3d.structures.point_batch import PointBatch

WIDTHS = 32, 64, 96, 128, 160
BACKEND = "model.backbone.backend"
FLOAT32 = {"model.test_cfg.int16": False}
SIXTEEN_BITS = {"model.backbone.bfloat16": True, "model.decoder.bfloat16": True}
CHECKPOINTING = {"model.backbone.with_cp": True, "model.decoder.with_cp": True}
ONE_PASS = {"model.test_cfg.max_extent": np.inf, "model.test_cfg.max_points": 10**9}


@dataclass(frozen=True, eq=False)
class Variant:
    """A shipped config in float32 with overrides, optionally under autocast to `dtype`."""

    name: str = PAPER
    overrides: dict = field(default_factory=dict)
    dtype: torch.dtype | None = None

    def build(self, case: Case, split: str, count: int) -> tuple[nn.Module, dict]:
        """Return the model, and a batch of `count` whole scenes."""
        cfg = recipes.config(case, self.name, FLOAT32 | self.overrides)
        model, dataset = recipes.model(case, cfg), recipes.dataset(cfg, split, crop=False)
        return model, pseudo_collate([dataset[0] for _ in range(count)])


def _autocast(case: Case, dtype: torch.dtype | None) -> torch.autocast:
    return torch.autocast(case.device, dtype, enabled=dtype is not None)


def _backend_variants(case: Case) -> dict[str, Variant]:
    """Return MSTA3D on each GPU back end that can run."""
    device, faults = torch.device(case.device), dict(spconv=spconv_fault, triton=triton_fault)
    names = [name for name in faults if device.type == "cuda" and not faults[name](device)]
    return {f"MSTA3D, {name}": Variant(PAPER, {BACKEND: name}) for name in names}


def _variants(case: Case) -> dict[str, Variant]:
    return {"MSTA3D": Variant(), "MSTA3D+": Variant(PLUS), **_backend_variants(case)}


def _to(scene: dict, device: str) -> dict:
    return {key: value.to(device) for key, value in scene.items()}


def _our_inference(variant: Variant, case: Case) -> Callable:
    model, batch = variant.build(case, "test", 1)

    @torch.no_grad()
    def work() -> Tensor:
        with _autocast(case, variant.dtype):
            return model.test_step(batch)[0].pred_instances_3d.scores_3d

    return work


def _plain_inference(backend: str, dtype: torch.dtype | None, case: Case) -> Callable:
    model, scene = recipes.model(case, backend), pipeline.test_scene(recipes.entry(case))
    del scene["truth"]
    return _autocast(case, dtype)(lambda: model.predict(_to(scene, case.device))["scores"])


def _object_count(scores: Tensor) -> dict:
    return dict(objects=len(scores))


def _sides(case: Case, training: bool, variants: dict, dtype: torch.dtype | None) -> list[Side]:
    ours, plain = (_our_step, _plain_step) if training else (_our_inference, _plain_inference)
    digest = None if training else _object_count
    return [Side(name, partial(ours, variant), digest) for name, variant in variants.items()] + [
        Side(f"SPFormer, {backend}", partial(plain, backend, dtype), digest, baseline=True)
        for backend in recipes.baseline_backends(case, training)
        if (backend, dtype) != ("spconv", torch.bfloat16)
    ]


def inference(case: Case) -> Iterator[Comparison]:
    """From points and superpoints on the host to masks."""
    variants = _variants(case)
    if case.scene.points > 2 * ROOM_POINTS:
        variants["MSTA3D, one pass"] = Variant(PAPER, ONE_PASS)
    yield Comparison("Inference", _sides(case, False, variants, None))


def _optimiser(model: nn.Module) -> OptimWrapper:
    model.train()
    fused = torch.__version__ >= "2.4" or next(model.parameters()).is_cuda
    return OptimWrapper(torch.optim.AdamW(model.parameters(), 1e-4, weight_decay=0.05, fused=fused))


def _our_step(variant: Variant, case: Case) -> Callable:
    model, batch = variant.build(case, "train", case.batch)
    optimiser = _optimiser(model)
    optimiser.optim_context = lambda _: _autocast(case, variant.dtype)
    return partial(model.train_step, batch, optimiser)


def _plain_step(backend: str, dtype: torch.dtype | None, case: Case) -> Callable:
    info, model = recipes.entry(case), recipes.model(case, backend)
    scenes = [pipeline.training_scene(info, case.scene.points) for _ in range(case.batch)]
    optimiser, loss = _optimiser(model), _autocast(case, dtype)(model.loss)
    return lambda: optimiser.update_params(loss([_to(scene, case.device) for scene in scenes]))


def step(case: Case) -> Iterator[Comparison]:
    """Forward, loss, backward and AdamW on --batch augmented scenes, uncropped."""
    work = f"Training step, batch of {case.batch}"
    variants = _variants(case) | {"MSTA3D, checkpointing": Variant(PAPER, CHECKPOINTING)}
    yield Comparison(work, _sides(case, True, variants, None))


def half(case: Case) -> Iterator[Comparison]:
    """On a CPU our `bfloat16` option against autocast; on a GPU float16, which spconv needs.

    Where a CPU would only emulate bfloat16, the baseline keeps float32, which is quicker there.
    """
    on_cpu = case.device == "cpu"
    dtype = (torch.bfloat16 if cpu_has_bfloat16() else None) if on_cpu else torch.float16
    change = dict(overrides=SIXTEEN_BITS) if on_cpu else dict(dtype=dtype)
    variants = {name: replace(variant, **change) for name, variant in _variants(case).items()}
    name = str(dtype).removeprefix("torch.") if dtype else "int16 against float32"
    yield Comparison(f"Inference, {name}", _sides(case, False, variants, dtype))
    work = f"Training step, batch of {case.batch}, {name}"
    yield Comparison(work, _sides(case, True, variants, dtype))


def _backbone(backend: str | None, case: Case) -> Callable:
    model, batch = Variant(PAPER, {"model.backbone.drop_border": False}).build(case, "test", 1)
    points = [scene.to(case.device) for scene in batch["inputs"]["points"]]
    for name, value in model.backbone.state_dict().items():
        if ".norm." in name and value.is_floating_point():  # As built, norms would do nothing.
            value += torch.rand(value.shape).to(value) / 4
    if backend is None:
        return torch.no_grad()(lambda: model.backbone(PointBatch.pack(points)))
    plain = UNet(backend).to(case.device).eval()
    plain.copy_weights(model.backbone)
    return torch.no_grad()(lambda: plain(points, [points[0][:, :3]]))


def _features(feats: Tensor) -> dict:
    return dict(features=feats[:: len(feats) // 20_000 + 1].cpu().numpy())


def backbone(case: Case) -> Iterator[Comparison]:
    """The U-Net alone, with the same weights on all sides, which have to agree."""
    sides = [Side("ours", partial(_backbone, None), _features)] + [
        Side(backend, partial(_backbone, backend), _features, baseline=True)
        for backend in recipes.baseline_backends(case)
    ]
    yield Comparison("Backbone, forward", sides, tolerance=1e-4)


def _gradients(variant: Variant, case: Case) -> Callable:
    model, batch = variant.build(case, "train", case.batch)

    def work() -> dict:
        model.train().zero_grad()
        losses = model(**model.data_preprocessor(batch, True), mode="loss")
        sum(losses.values()).backward()
        norms = [value.grad.norm() for value in model.parameters()]
        parts = dict(losses=list(losses.values()), gradients=norms)
        return {key: torch.stack(part).detach().cpu().numpy() for key, part in parts.items()}

    return work


def agreement(case: Case) -> Iterator[Comparison]:
    """MSTA3D's losses and gradients on each fast back end, against those in plain torch."""
    variants = {"MSTA3D": Variant(), **_backend_variants(case)}
    variants["MSTA3D, torch"] = Variant(PAPER, {BACKEND: "torch"})
    sides = [Side(name, partial(_gradients, variant), dict) for name, variant in variants.items()]
    yield Comparison("Losses and gradients", sides, tolerance=1e-2, warm_up=False, repeats=0)


def _level_rules(level: int, case: Case) -> Rules:
    xyz = pipeline.test_scene(recipes.entry(case))["grid_xyz"].to(case.device)
    return voxelize(xyz, [len(xyz)], 0.02 * 2**level)[0].neighbours


def _product(level: int, dense: bool, case: Case) -> Callable:
    """Return a level's convolution, or a product of square matrices with as many operations."""
    rules, width = _level_rules(level, case), WIDTHS[level]
    products = int((rules.table >= 0).sum()) * width**2
    rand = partial(torch.randn, device=case.device)
    if dense:
        side = 16 * max(round(products ** (1 / 3) / 16), 1)
        factors = rand(side, side), rand(side, round(products / side**2))
        run = partial(torch.mm, *factors)
    else:
        run = partial(sparse_conv, rand(rules.table.shape[1], width), rand(27, width, width), rules)
    return lambda: (run(), products)


def _operations(result: tuple) -> dict:
    return dict(GFLOP=2 * result[1] / 1e9)


def convolution(case: Case) -> Iterator[Comparison]:
    """Each level's 3x3x3 convolution, counting only neighbours that exist."""
    for level, width in enumerate(WIDTHS):
        sides = [
            Side("ours", partial(_product, level, False), _operations),
            Side("dense product", partial(_product, level, True), _operations, baseline=True),
        ]
        yield Comparison(f"Convolution, {width} channels", sides, repeats=3)
