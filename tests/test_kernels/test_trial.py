"""How `auto` chooses a convolution on CUDA, with stand-ins for the back ends and the clock."""

import sys
import warnings
from types import SimpleNamespace

import pytest
import torch
from torch.utils.checkpoint import checkpoint

from msta3d.kernels.sparse_conv import dispatch, plain, trial
from msta3d.kernels.voxel_grid import voxelize

CUDA = torch.device("cuda", 0)
RIGHT = plain.convolve


def mirrored(x, weight, rules):
    return RIGHT(x, weight.flip(0), rules)


def wrong_gradient(x, weight, rules):
    return RIGHT(x, 2 * weight - weight.detach(), rules)


def wrong_in_half(x, weight, rules):
    out = RIGHT(x, weight, rules)
    return out * torch.nan if out.dtype == torch.float16 else out


def broken(*_):
    raise RuntimeError("cannot compile")


@pytest.fixture
def install(monkeypatch):
    """Returns a function that takes a (convolution, seconds) for each back end that is present."""
    clock = SimpleNamespace(now=0.0)

    def costing(convolve, seconds):
        def call(*args):
            clock.now += seconds
            return convolve(*args)

        return call

    def install(**backends):
        for name in ("spconv", "triton"):
            fault = None if name in backends else "it is not installed"
            monkeypatch.setattr(dispatch, f"{name}_fault", lambda _, fault=fault: fault)
        monkeypatch.setattr(dispatch, "find_spec", backends.get)
        for name, backend in backends.items():
            module = SimpleNamespace(convolve=costing(*backend))
            monkeypatch.setitem(sys.modules, f"msta3d.kernels.sparse_conv.with_{name}", module)
        return clock

    def on_the_cpu(candidates, _):
        return trial.try_convolutions(candidates, torch.device("cpu"))

    monkeypatch.setattr(dispatch, "try_convolutions", on_the_cpu)
    monkeypatch.setattr(plain, "convolve", costing(RIGHT, 5))
    for name, value in dict(SIDE=8, WIDTH=8, REPEATS=1, perf_counter=lambda: clock.now).items():
        monkeypatch.setattr(trial, name, value)
    dispatch.conv_trials.cache_clear()
    yield install
    dispatch.conv_trials.cache_clear()


@pytest.mark.parametrize(
    ("backends", "chosen", "warning"),
    [
        ({}, "torch", None),
        (dict(triton=(RIGHT, 2)), "triton", None),
        (dict(triton=(RIGHT, 9)), "torch", None),
        (dict(triton=(RIGHT, 2), spconv=(RIGHT, 1)), "spconv", None),
        (dict(triton=(RIGHT, 2), spconv=(RIGHT, 3)), "triton", None),
        (dict(triton=(broken, 0)), "torch", None),
        (dict(triton=(RIGHT, 2), spconv=(broken, 0)), "triton", "spconv is not used: Runtime"),
        (dict(triton=(mirrored, 1), spconv=(RIGHT, 3)), "spconv", "triton is not used: its res"),
        (dict(spconv=(wrong_gradient, 1)), "torch", "spconv is not used: its results differ"),
        (dict(spconv=(wrong_in_half, 1)), "torch", "spconv is not used: its results differ"),
    ],
)
def test_the_fastest_that_agrees_is_chosen_once(install, backends, chosen, warning):
    clock = install(**backends)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert dispatch.conv_backend(CUDA) == chosen
        spent = clock.now
        assert dispatch.conv_backend(CUDA) == chosen and clock.now == spent
    assert bool(spent) == bool(backends)
    assert [str(w.message).startswith(warning) for w in caught] == [True] * bool(warning)


def test_a_deterministic_run_does_not_choose_by_the_clock(install, monkeypatch):
    install(triton=(RIGHT, 9), spconv=(RIGHT, 1))
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    assert dispatch.conv_backend(CUDA) == "triton"


def test_the_trial_works_within_inference_and_draws_no_random_number(install):
    install(triton=(RIGHT, 1))
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        assert dispatch.conv_backend(CUDA) == "triton"
    assert torch.equal(state, torch.get_rng_state())


def test_the_trial_works_within_a_checkpointed_block(install):
    install(triton=(RIGHT, 1))
    x = torch.tensor(3.0, requires_grad=True)

    def block(x):
        assert dispatch.conv_backend(CUDA) == "triton"
        return x * x

    checkpoint(block, x, use_reentrant=False).backward()
    assert x.grad == 6


@pytest.mark.gpu
def test_each_back_end_that_can_run_passes_and_auto_equals_the_cpu():
    for name, fault in dict(spconv=dispatch.spconv_fault, triton=dispatch.triton_fault).items():
        assert fault(CUDA) or isinstance(dispatch.conv_trials(CUDA)[name], float)
    torch.manual_seed(0)
    xyz, results = torch.randint(30, (9000, 3)).float(), []
    x, weight = torch.randn(len(xyz.unique(dim=0)), 32), torch.randn(27, 32, 32) / 16
    for device in ("cpu", "cuda"):
        rules = voxelize(xyz.to(device), [len(xyz)], 1.0)[0].neighbours
        results.append(dispatch.sparse_conv(x.to(device), weight.to(device), rules).cpu())
    torch.testing.assert_close(*results, rtol=0, atol=1e-2)
