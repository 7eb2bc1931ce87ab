"""Registers every module with mmdet3d. This is the one name that `custom_imports` needs."""

from importlib import import_module
from pkgutil import walk_packages

import msta3d.compat  # Before mmdet3d, which needs it where mmcv is not compiled.
from msta3d.engine.stock_patches import apply_patches

for _folder in ("datasets", "engine", "evaluation", "models"):
    _package = import_module(f"msta3d.{_folder}")
    for _module in walk_packages(_package.__path__, f"{_package.__name__}."):
        import_module(_module.name)

msta3d.compat.restore_in1d()
apply_patches()
