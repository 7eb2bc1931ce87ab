"""Lets `projects.MSTA3D.msta3d` and `msta3d` be one package, so nothing registers twice."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType


class _Alias(MetaPathFinder, Loader):
    """Answers each import below `prefix` with the module of the same name below `msta3d`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name.startswith(f"{self.prefix}.") else None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = import_module(f"msta3d{name.removeprefix(self.prefix)}")


def alias_package(name: str, init_file: str) -> None:
    """Load `init_file` as `msta3d`, unless that is loaded, and make `name` stand for it."""
    if "msta3d" not in sys.modules:
        spec = spec_from_file_location("msta3d", init_file)
        assert spec is not None and spec.loader is not None
        sys.modules["msta3d"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["msta3d"])
    sys.modules[name] = sys.modules["msta3d"]
    sys.meta_path.insert(0, _Alias(name))
