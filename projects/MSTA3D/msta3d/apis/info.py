"""What is installed, and which back ends it leads to."""

import platform
from importlib.metadata import distributions

import torch

from msta3d import __version__
from msta3d.kernels.pooling import pooling_backend
from msta3d.kernels.sparse_conv.cpu_kernels import AVX512
from msta3d.kernels.sparse_conv.dispatch import conv_backend

_PACKAGES = ("torch", "numpy", "numba", "mmengine", "mmcv", "mmdet", "mmdet3d", "openmim", "spconv")


def environment() -> dict[str, str]:
    """Return versions, devices and the back ends that "auto" picks on each, by name."""
    installed = {(d.name or "").lower().replace("_", "-"): d.version for d in distributions()}
    report = {"msta3d": __version__, "python": platform.python_version()}
    for package in (*_PACKAGES, "torch-scatter"):
        builds = {k: v for k, v in installed.items() if k == package or _is_build(k, package)}
        report.update(builds or {package: "not installed"})
    vectors = "with" if AVX512 else "without"
    devices = {"cpu": f"{platform.machine()} {vectors} AVX-512, {torch.get_num_threads()} threads"}
    if torch.cuda.is_available():
        devices["cuda"] = torch.cuda.get_device_name()
    if torch.backends.mps.is_available():
        devices["mps"] = "Apple GPU"
    for name, hardware in devices.items():
        report[name] = hardware
        report[f"{name} convolution"] = conv_backend(torch.device(name))
        report[f"{name} pooling"] = pooling_backend(torch.device(name))
    return report


def _is_build(name: str, package: str) -> bool:
    return name.startswith((f"{package}-lite", f"{package}-cu"))
