"""Runs that are killed, or that diverge."""

import builtins
import os
import re
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.hooks import Hook

from msta3d.engine.work_dir import latest_checkpoint
from msta3d.fileio.checkpoint import read_checkpoint


def files(folder):
    paths = (path for path in folder.iterdir() if path.is_file() and path.suffix != ".py")
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def states_of(runner, folder):
    """Train, and return each state in which a kill could leave the folder's files."""
    states = {}

    def noting(call):
        def noted(*args, **kwargs):
            result = call(*args, **kwargs)
            if isinstance(args[0], str | Path) and Path(args[0]).parent == folder:
                state = files(folder)  # After `open`, the file is there and empty.
                states.setdefault(str(sorted((k, v[0]) for k, v in state.items())), state)
            return result

        return noted

    with pytest.MonkeyPatch.context() as patch:
        for owner, name in [(builtins, "open"), (os, "remove")]:
            patch.setattr(owner, name, noting(getattr(owner, name)))
        for name in ("replace", "rename", "unlink", "write_text"):
            patch.setattr(Path, name, noting(getattr(Path, name)))
        runner.train()
    return list(states.values())


def restore(folder, state):
    shutil.rmtree(folder)
    folder.mkdir()
    for name, (content, time) in state.items():
        (folder / name).write_bytes(content)
        os.utime(folder / name, ns=(time, time))


@pytest.mark.parametrize("unit", ["epoch", "iter"])
def test_killed_at_any_moment_a_run_resumes_to_the_same_end(line_runner, tmp_path, unit):
    whole = line_runner(tmp_path, unit == "epoch")
    states, had = states_of(whole, tmp_path), set()
    assert len(states) > 20
    for state in states:
        saved = [int(name[-5]) for name in state if name.startswith(unit)]
        has = {name.partition("_")[0] for name in state} & {unit, "best"}
        assert has >= had, "the old file went before the new one came"
        had = has
        restore(tmp_path, state)
        runner = line_runner(tmp_path, unit == "epoch", resume=True)
        runner.train()
        steps = runner.message_hub.log_scalars.get("train/loss")
        assert len(steps.data[0] if steps else ()) == 3 - max(saved, default=0)
        torch.testing.assert_close(
            runner.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0
        )
        left = " ".join(sorted(files(tmp_path)))
        assert re.fullmatch(rf"best_AP_{unit}_[23].pth {unit}_3.pth last_checkpoint", left)


def test_killed_while_it_sets_an_earlier_run_aside(line_runner, tmp_path):
    line_runner(tmp_path, keep=3).train()
    found = []
    for state in states_of(line_runner(tmp_path, keep=3), tmp_path):
        restore(tmp_path, state)
        latest = latest_checkpoint(tmp_path)
        found.append(read_checkpoint(latest)["meta"]["epoch"] if latest else 0)
    # The earlier run's end, for a moment nothing, and then the new run.
    assert [b for a, b in zip([None, *found], found, strict=False) if a != b] == [3, 0, 1, 2, 3]


def test_a_moved_work_dir_resumes(line_runner, tmp_path):
    line_runner(tmp_path / "old").train()
    moved = (tmp_path / "old").rename(tmp_path / "new")
    runner = line_runner(moved, resume=True)
    runner.train()
    assert runner.epoch == 3 and "train/loss" not in runner.message_hub.log_scalars


def test_a_best_checkpoint_resumes_at_its_place_in_the_schedule(line_runner, tmp_path):
    states = states_of(line_runner(tmp_path), tmp_path)
    restore(tmp_path, next(state for state in states if "best_AP_epoch_2.pth" in state))
    runner = line_runner(tmp_path, resume=True, load_from=str(tmp_path / "best_AP_epoch_2.pth"))
    runner.train()
    assert runner.message_hub.get_scalar("train/lr").data[0] == pytest.approx([0.01 / 3])


def test_a_finite_loss_with_a_broken_gradient_is_never_saved(line_runner, tmp_path):
    class Poison(Hook):
        def before_train_epoch(self, runner):
            if runner.epoch == 1:
                runner.model.head.bias.register_hook(lambda grad: grad * torch.nan)

    with pytest.raises(FloatingPointError, match="weights are not finite after step 2"):
        line_runner(tmp_path, custom_hooks=[Poison()]).train()
    assert read_checkpoint(latest_checkpoint(tmp_path))["meta"]["epoch"] == 1
