"""What is installed, and which back ends it leads to."""

import platform
from importlib.metadata import distributions

import torch

from msta3d import __version__
from msta3d.kernels.devices import usable_device
from msta3d.kernels.pooling import pooling_backend
from msta3d.kernels.sparse_conv.cpu_kernels import AVX512
from msta3d.kernels.sparse_conv.dispatch import conv_backend, conv_trials
from msta3d.structures.errors import InputError

_PACKAGES = ("torch", "numpy", "numba", "mmengine", "mmcv", "mmdet", "mmdet3d", "openmim", "spconv")


def environment() -> dict[str, str]:
    """Return versions, devices and the back ends that "auto" picks on each, by name."""
    installed = {(d.name or "").lower().replace("_", "-"): d.version for d in distributions()}
    report = {"msta3d": __version__, "python": platform.python_version()}
    for package in (*_PACKAGES, "triton", "torch-scatter", "pye57"):
        builds = {k: v for k, v in installed.items() if k == package or _is_build(k, package)}
        report.update(builds or {package: "not installed"})
    vectors = "with" if AVX512 else "without"
    devices = {"cpu": f"{platform.machine()} {vectors} AVX-512, {torch.get_num_threads()} threads"}
    if torch.backends.mps.is_available():
        devices["mps"] = "Apple GPU, used only if asked for"
    if torch.cuda.is_available():
        devices["cuda"] = torch.cuda.get_device_name()
    try:
        report["default device"] = str(usable_device(None))
    except InputError as error:
        report["default device"] = str(error)
        devices.pop("cuda", None)
    for name, hardware in devices.items():
        report[name] = hardware
        report[f"{name} convolution"] = conv_backend(torch.device(name))
        report[f"{name} pooling"] = pooling_backend(torch.device(name))
    if "cuda" in devices:
        for name, result in conv_trials(torch.device("cuda", torch.cuda.current_device())).items():
            failed = isinstance(result, str)
            report[f"trial of {name}"] = f"not used: {result}" if failed else f"{result:.4f} s"
    return report


def _is_build(name: str, package: str) -> bool:
    return name.startswith((f"{package}-lite", f"{package}-cu"))
