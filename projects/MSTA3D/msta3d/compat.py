"""Every run-time workaround for a dependency, each with its reason.

`msta3d.pth` imports this module whenever Python starts, so its top level imports nothing heavy.
Workarounds that are version pins stand in `setup.cfg`.
"""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from msta3d.quick_imports import serve_mim


class _MissingOps:
    """Stands in for `mmcv._ext`, the compiled part that mmcv-lite lacks.

    mmdet and mmdet3d look up every compiled op on import, and the scripts that mim runs import
    them before they read a config, so `custom_imports` would come too late. This finder goes
    last: a compiled mmcv always wins.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name == "mmcv._ext" else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        def look_up(op: str) -> object:
            if op.startswith("__"):
                raise AttributeError(op)

            def missing(*args: object, **kwargs: object) -> None:
                raise RuntimeError(f"mmcv op '{op}' needs compiled mmcv; mmcv-lite is installed")

            return missing

        vars(module)["__getattr__"] = look_up


sys.meta_path.append(_MissingOps())
serve_mim()


def restore_in1d() -> None:
    """Bring back `np.in1d`, which NumPy 2.4 removed and mmdet3d's ScanNet evaluation calls."""
    import numpy as np

    vars(np).setdefault("in1d", lambda a, b, **kwargs: np.isin(a, b, **kwargs).ravel())


def start_cpu_process_group() -> None:
    """Join the ranks of `--launcher pytorch` over gloo.

    mmengine calls `torch.cuda.set_device` for any back end, but leaves a started group alone.
    """
    from torch import distributed

    if not distributed.is_initialized():
        distributed.init_process_group("gloo")
