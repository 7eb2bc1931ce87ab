import os
import subprocess
import sys
import warnings
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

import numpy as np
import pytest
import torch

from msta3d.kernels import devices, pooling
from msta3d.kernels.sparse_conv.dispatch import conv_backend
from msta3d.structures.errors import InputError

CUDA = torch.device("cuda", 0)


def raising(error):
    def call(*_, **__):
        raise error

    return call


def put_module(monkeypatch, name, **values):
    module = module_from_spec(ModuleSpec(name, None))
    vars(module).update(values)
    monkeypatch.setitem(sys.modules, name, module)


@pytest.mark.parametrize(
    ("driver", "visible", "stated"), [(True, "0", True), (True, "-1", False), (False, "0", False)]
)
def test_a_fall_back_to_the_cpu_is_stated(monkeypatch, driver, visible, stated):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "init", raising(RuntimeError("The driver is too old\nMore")))
    monkeypatch.setattr("shutil.which", lambda _: driver)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert devices.usable_device("cpu") == "cpu" and not caught
        assert devices.usable_device(None) == "cpu"
    assert [str(w.message).endswith("driver is too old") for w in caught] == [True] * stated


def test_a_card_that_gives_memory_but_runs_no_kernel_is_refused(monkeypatch):
    error = RuntimeError("CUDA error: no kernel image is available for execution\nMore")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "GTX 1080")
    monkeypatch.setattr(torch, "ones", raising(error))
    with pytest.raises(InputError, match=r"^device cuda: torch \S+ is not built for GTX 1080;.*$"):
        devices.usable_device(None)


@pytest.mark.parametrize(
    ("release", "numpy", "cpu_only", "fault"),
    [
        ("2.3.6", "2.0.0", False, "crashes under NumPy 2"),
        ("2.3.6", "1.26.4", False, None),
        ("2.3.8", "2.4.6", False, None),
        ("2.3.8", "2.4.6", True, "for CPUs"),
    ],
)
def test_which_spconv_may_run(monkeypatch, request, release, numpy, cpu_only, fault):
    put_module(monkeypatch, "spconv", __version__=release)
    put_module(monkeypatch, "spconv.cppconstants", CPU_ONLY_BUILD=cpu_only)
    monkeypatch.setattr(np, "__version__", numpy)
    devices.spconv_fault.cache_clear()
    request.addfinalizer(devices.spconv_fault.cache_clear)
    if fault:
        with pytest.raises(InputError, match=fault):
            conv_backend(CUDA, "spconv")
    else:
        assert conv_backend(CUDA, "spconv") == "spconv"


@pytest.mark.parametrize("lacking", [None, "capability", "compiler", "headers"])
def test_triton_is_kept_from_where_it_cannot_compile(monkeypatch, tmp_path, lacking):
    native = pytest.importorskip("torch.backends.python_native")
    (tmp_path / ("none" if lacking == "headers" else "Python.h")).touch()
    put_module(monkeypatch, "triton")
    capability = (7, 5) if lacking == "capability" else (9, 0)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    monkeypatch.setattr("shutil.which", lambda _: lacking != "compiler")
    monkeypatch.setattr("sysconfig.get_config_var", lambda _: tmp_path)
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.tensor(1))
    monkeypatch.setattr(native.triton, "enabled", True)
    fault = devices.triton_fault(CUDA)
    assert lacking in fault if lacking else fault is None
    devices.usable_device("cuda")
    assert native.triton.enabled == (not lacking)


def test_a_torch_scatter_for_another_torch_is_passed_over(monkeypatch, request, tmp_path):
    (tmp_path / "torch_scatter.py").write_text("raise OSError('undefined symbol')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch_scatter", raising=False)
    pooling._has_scatter.cache_clear()
    request.addfinalizer(pooling._has_scatter.cache_clear)
    assert pooling.pooling_backend(CUDA) == "torch"


@pytest.mark.skipif(sys.platform != "linux", reason="numba has no OpenMP on some others")
def test_numba_takes_openmp_though_open3d_has_loaded_a_tbb():
    pytest.importorskip("open3d", exc_type=ImportError)
    code = """
import open3d, numba, warnings
from msta3d.kernels.threads import run_parallel
warnings.simplefilter("error")
print(run_parallel(numba.threading_layer))
"""
    env = {key: value for key, value in os.environ.items() if "THREADING_LAYER" not in key}
    assert subprocess.check_output([sys.executable, "-c", code], env=env).split() == [b"omp"]


@pytest.mark.gpu
def test_the_default_is_a_card_that_runs_kernels():
    assert devices.usable_device(None) == "cuda"
    with pytest.raises(InputError, match="device cuda:99"):
        devices.usable_device("cuda:99")
