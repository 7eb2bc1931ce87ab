"""Training on two ranks. Those on a CPU talk over gloo."""

import gc
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import pytest
import torch
from mmdet3d.registry import MODELS
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.registry import RUNNERS, init_default_scope
from mmengine.runner import Runner

import msta3d.plugin  # noqa: F401
from msta3d.engine.work_dir import latest_checkpoint
from msta3d.fileio.checkpoint import read_checkpoint

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it forks")]
LAUNCHERS = dict(pytorch=("RANK", "WORLD_SIZE"), slurm=("SLURM_PROCID", "SLURM_NTASKS"))


class Watch(Hook):
    """Records a rank's run. Rank 1 has no objects in its first batch, and may meet a fault."""

    def __init__(self, fault):
        self.fault, self.seen = fault, dict(batches=[], gradients=[], rates=[])

    def before_train(self, runner):
        model, optimizer = runner.model.module, runner.optim_wrapper.optimizer
        self.seen["start"] = deepcopy(model.state_dict())

        def record(*_):
            self.seen["gradients"].append({n: p.grad.clone() for n, p in model.named_parameters()})
            self.seen["rates"].append(optimizer.param_groups[0]["lr"])

        optimizer.register_step_pre_hook(record)

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        sample = data_batch["data_samples"][0]
        if runner.rank == 1 and runner.iter == 0:
            sample.gt_instances_3d = sample.gt_instances_3d[:0]
        if runner.rank == 1 and runner.epoch == 1 and self.fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if runner.rank == 1 and runner.epoch == 1 and self.fault == "nan":
            data_batch["inputs"]["points"][0][0, 4] = torch.nan
        self.seen["batches"].append(deepcopy(data_batch))

    def after_train(self, runner):
        self.seen["end"] = runner.model.module.state_dict()
        self.seen["steps"] = {int(s["step"]) for s in runner.optim_wrapper.optimizer.state.values()}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


def launch(cfg, launcher, fault):
    """Run two ranks to their end. Return their exit codes and what each recorded."""
    port = free_port()

    def main(rank):
        os.environ.update(zip(LAUNCHERS[launcher], (str(rank), "2"), strict=True))
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=port, GLOO_SOCKET_IFNAME="lo")
        cfg.launcher, cfg.resume, watch = launcher, True, Watch(fault)
        try:
            runner = RUNNERS.build(cfg)
            runner.register_hook(watch)
            runner.train()
        except Exception as error:
            watch.seen["error"] = repr(error)
            raise
        finally:
            torch.save(watch.seen, f"rank{rank}.pt")

    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=main, args=(rank,)) for rank in range(2)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join(120)
        rank.kill()
    paths = sorted(Path().glob("rank?.pt"))
    return [rank.exitcode for rank in ranks], [torch.load(p, weights_only=False) for p in paths]


def own_gradients(cfg, weights, batch):
    model = MODELS.build(cfg.model)
    model.load_state_dict(weights)
    sum(model(**model.data_preprocessor(batch, True), mode="loss").values()).backward()
    return {name: parameter.grad for name, parameter in model.named_parameters()}


@pytest.fixture(scope="module")
def runs(tiny_config, tmp_path_factory):
    """Three launches of two epochs, each of two steps a rank: their configs, codes and records."""
    folder = tmp_path_factory.mktemp("ranks")

    def config(name, accumulated):
        cfg = tiny_config(name, work_dir=str(folder / name), log_level="ERROR", visualizer=None)
        cfg.optim_wrapper.update(clip_grad=None, accumulative_counts=accumulated)
        cfg.train_dataloader.batch_size, cfg.train_cfg.val_interval = 1, 2
        return cfg

    paper = config("msta3d_unet_1xb2-512e_scannet", 1)
    plus = config("msta3d-plus_unet_1xb2-256e_scannet", 2)
    plus.model.backbone.with_cp = plus.model.decoder.with_cp = True
    jobs = dict(
        killed=(paper, "pytorch", "kill"),
        resumed=(paper, "slurm", None),
        nan=(plus, "pytorch", "nan"),
    )
    torch.save(jobs, folder / "jobs.pt")
    # A fresh process forks the ranks, since this one may have started OpenMP's threads.
    env = dict(os.environ, CUDA_VISIBLE_DEVICES="", OMP_NUM_THREADS="1")
    env["NUMBA_THREADING_LAYER"] = "workqueue"
    script = "import runpy, sys; sys.modules['transformers'] = None; "
    script += f"runpy.run_path({__file__!r}, run_name='__main__')"
    subprocess.run([sys.executable, "-c", script], cwd=folder, env=env, check=True)
    return torch.load(folder / "runs.pt", weights_only=False)


def test_a_killed_rank_ends_the_run_and_both_resume(runs):
    assert runs["killed"][1] == [1, -signal.SIGKILL]
    cfg, codes, records = runs["resumed"]
    saved = read_checkpoint(Path(cfg.work_dir, "epoch_1.pth"))
    assert codes == [0, 0]
    for seen in records:
        torch.testing.assert_close(seen["start"], saved["state_dict"], rtol=0, atol=0)
        assert seen["steps"] == {4} and seen["rates"] == pytest.approx([1e-4 * 0.5**0.9] * 2)


def test_the_weights_and_statistics_of_the_ranks_stay_equal(runs):
    first, second = runs["resumed"][2]
    torch.testing.assert_close(first["end"], second["end"], rtol=0, atol=0)
    assert not first["end"]["backbone.stem.weight"].equal(first["start"]["backbone.stem.weight"])


@pytest.mark.parametrize("name", ["resumed", "nan"])
def test_gradients_are_the_mean_over_ranks_and_accumulated_batches(runs, name):
    cfg, _, records = runs[name]
    count = cfg.optim_wrapper.accumulative_counts
    batches = [batch for seen in records for batch in seen["batches"][:count]]
    each = [own_gradients(cfg, records[0]["start"], batch) for batch in batches]
    mean = {key: torch.stack([own[key] for own in each]).mean(0) for key in each[0]}
    assert not torch.allclose(mean["backbone.stem.weight"], each[0]["backbone.stem.weight"], 0.1)
    for seen in records:
        torch.testing.assert_close(seen["gradients"][0], mean, rtol=1e-4, atol=1e-5)


def test_a_bad_loss_on_one_rank_stops_both(runs):
    cfg, codes, records = runs["nan"]
    scene = records[1]["batches"][-1]["data_samples"][0].lidar_path
    assert codes == [1, 1]
    assert all(f"the loss is not finite at step 3, on {scene};" in r["error"] for r in records)
    assert latest_checkpoint(Path(cfg.work_dir)).name == "epoch_1.pth"


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_with_synchronised_norms(tiny_config, tmp_path):
    tiny_config(work_dir=str(tmp_path)).dump(tmp_path / "mine.py")
    command = [sys.executable, "-m", "mim", "train", "mmdet3d", str(tmp_path / "mine.py")]
    ranks = ["--launcher", "pytorch", "--gpus", "2", "--port", free_port()]
    subprocess.run([*command, *ranks, "--sync_bn", "torch", "--amp"], check=True)
    assert read_checkpoint(latest_checkpoint(tmp_path))["meta"]["epoch"] == 2


if __name__ == "__main__":
    jobs = torch.load("jobs.pt", weights_only=False)
    # Spare each rank the slow start: the report of its environment, and loading the kernels.
    Runner._log_env, Config.pretty_text = lambda *_: None, ""
    init_default_scope("mmdet3d")
    warm = jobs["nan"][0]
    batch = next(iter(Runner.build_dataloader(warm.train_dataloader)))
    own_gradients(warm, MODELS.build(warm.model).state_dict(), batch)
    gc.freeze()
    torch.save({name: (job[0], *launch(*job)) for name, job in jobs.items()}, "runs.pt")
