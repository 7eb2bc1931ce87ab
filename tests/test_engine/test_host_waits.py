"""Where a training step makes the host wait for the device."""

import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import pytest
import torch
from mmengine.registry import RUNNERS
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map_only

import msta3d

# The host has to know these ops' values, or the size of their result.
WAITING = {"_local_scalar_dense", "nonzero", "masked_select", "bincount", "equal", "is_nonzero"}
WAITING |= {"_unique", "_unique2", "unique_dim", "unique_consecutive", "repeat_interleave"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
GRID_WAITS = {"voxel_grid.py": 2}  # Its extent and its voxel counts are the sizes of tensors.
RECIPES = {
    "msta3d_unet_1xb2-512e_scannet": {"matching.py": 1},
    "msta3d-plus_unet_1xb2-256e_scannet": {"superpoint_seeder.py": 1, "graph_pooling.py": 1},
}
SMALL_TILES = dict(max_extent=4, tile_size=4, overlap=1, max_points=900)


def caller():
    """Return the innermost file of the package on the stack, but for the copying helpers."""
    files = [Path(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(None)]
    own = (f.name for f in files if Path(msta3d.__file__).parent in f.parents)
    return next((name for name in own if name != "transfer.py"), "mmengine")


class OnDevice(torch.Tensor):
    """Host data that passes for another device's, so that code takes its GPU paths."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = dict(strides=held.stride(), storage_offset=held.storage_offset())
        self = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device="meta", **layout
        )
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        raise AssertionError("used outside PretendDevice")


class PretendDevice(TorchDispatchMode):
    """Runs ops on `OnDevice` tensors, notes those that wait in CUDA, and refuses mixed devices."""

    def __init__(self, waits):
        super().__init__()
        self.waits = waits

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        tensors = [t for t in tree_flatten((args, kwargs))[0] if torch.is_tensor(t)]
        source = any(t.is_meta for t in tensors)
        target = kwargs["device"].type == "meta" if kwargs.get("device") else source
        if not (source or target):
            return op(*args, **kwargs)
        waits = name in WAITING and "output_size" not in kwargs
        if name == "_to_copy":
            waits = source != target and not (target and kwargs.get("non_blocking"))
        elif name == "copy_":
            target = args[0].is_meta
            waits = args[1].is_meta != target and args[1].ndim > 0
        elif name in INDEXING:
            assert args[0].is_meta, "a host tensor is indexed from the device"
            waits = any(i.is_cpu or i.dtype == torch.bool for i in args[1] if i is not None)
        elif source:
            assert all(t.is_meta or not t.ndim for t in tensors), f"{op} mixes devices"
        if waits:
            self.waits.append(caller())
        held, options = tree_map_only(OnDevice, lambda t: t.held, (args, kwargs))
        out = op(*held, **(options | dict(device="cpu") if kwargs.get("device") else options))
        if not target:
            return tree_map_only(torch.Tensor, torch.clone, out)
        out = tree_map_only(torch.Tensor, OnDevice, out)
        return args[0] if name.endswith("_") and not name.endswith("__") else out


class ThroughHost(TorchFunctionMode):
    """Spells out the copies of the calls that do not reach the dispatcher."""

    def __torch_function__(self, call, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if call is torch.Tensor.new_tensor:
            like = dict(dtype=args[0].dtype, device=args[0].device)
            call, args, kwargs = torch.tensor, args[1:], like | kwargs
        if call in (torch.tensor, torch.as_tensor) and kwargs.get("device"):
            return call(*args, **kwargs | dict(device=None)).to(kwargs["device"])
        return args[0].cpu().tolist() if call is torch.Tensor.tolist else call(*args, **kwargs)


@contextmanager
def pretend_device(runner, waits):
    runner.optim_wrapper["optimizer"]["fused"] = False
    with ThroughHost(), PretendDevice(waits):
        runner.model.to("meta")
        yield


@contextmanager
def cuda_device(runner, waits):
    def note(message, *_):
        if "synchronizing CUDA operation" in str(message):
            waits.append(caller())

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = note
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode("default")


def train(cfg, device):
    """Return the waits of each step, with all its hooks, and the logged losses and norms."""
    runner, waits, steps = RUNNERS.build(cfg), [], []
    run_iter = runner.train_loop.run_iter

    def counted(*args):
        waits.clear()
        run_iter(*args)
        steps.append(Counter(waits))

    runner.train_loop.run_iter = counted
    with device(runner, waits):
        runner.train()
        logged = [runner.message_hub.get_scalar(f"train/{key}") for key in ("loss", "grad_norm")]
    return steps, [list(history.data[0][-len(steps) :]) for history in logged]


@pytest.fixture
def config(tiny_config, tmp_path, quick_start):
    def load(recipe, **overrides):
        cfg = tiny_config(recipe, work_dir=str(tmp_path), log_level="ERROR", **overrides)
        cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None, visualizer=None)
        cfg.experiment_name = uuid4().hex  # Runs of one name and second would share their log.
        cfg.train_cfg = dict(type="IterBasedTrainLoop", max_iters=2)
        cfg.train_dataloader.sampler = dict(type="InfiniteSampler")
        cfg.optim_wrapper.clip_grad = dict(max_norm=10)
        cfg.default_hooks.checkpoint, cfg.model.backbone.channels = None, (8, 8)
        return cfg

    return load


@pytest.mark.skipif(torch.cuda.is_available(), reason="the next test uses the real device")
@pytest.mark.parametrize(("recipe", "own"), RECIPES.items())
def test_a_step_waits_for_grid_and_matching_on_a_pretend_device_and_logs_right(config, recipe, own):
    steps, logged = train(config(recipe), pretend_device)
    expected = train(config(recipe), lambda *_: torch.enable_grad())[1]
    torch.testing.assert_close(logged, expected, rtol=1e-2, atol=0)
    assert steps[-1] == GRID_WAITS | own


@pytest.mark.skipif(torch.cuda.is_available(), reason="other tests use the real device")
@pytest.mark.parametrize(("recipe", "tiling"), list(zip(RECIPES, [{}, SMALL_TILES], strict=True)))
def test_validation_on_a_pretend_device_finds_the_same_objects(
    tiny_config, tmp_path, quick_start, recipe, tiling
):
    cfg = tiny_config(recipe, work_dir=str(tmp_path), log_level="ERROR")
    cfg.experiment_name, cfg.default_hooks.checkpoint = uuid4().hex, None
    cfg.model.test_cfg, cfg.val_dataloader.dataset.indices = tiling, 1
    cfg.model.post_processor.update(score_thr=-1e3, min_points=0)
    runner, scores = RUNNERS.build(cfg), []
    runner.model.register_forward_hook(
        lambda _, __, samples: scores.append(samples[0].pred_instances_3d.scores_3d.cpu())
    )
    runner.val_loop.run()
    with pretend_device(runner, []):
        runner.val_loop.run()
    assert len(scores[0])
    torch.testing.assert_close(*scores, rtol=0, atol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("amp", [False, True])
@pytest.mark.parametrize(("recipe", "own"), RECIPES.items())
def test_a_step_waits_for_grid_and_matching_on_a_gpu(config, recipe, own, amp):
    pytest.importorskip("triton")
    wrapper = "AmpOptimWrapper" if amp else "OptimWrapper"
    cfg = config(recipe, **{"model.backbone.backend": "triton", "optim_wrapper.type": wrapper})
    waits = train(cfg, cuda_device)[0][-1]
    del waits["voxel_grid.py"]  # CUDA may warn several times for one of its two.
    assert waits == own
