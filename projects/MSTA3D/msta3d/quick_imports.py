"""Importing OpenMMLab's libraries without what they import for work that is not being done.

They import every part of themselves, and with it libraries for plots, driving datasets and
language. In a `QuickImports` block such a statement binds a stand-in, which imports the real thing
when it is first used. `sys.modules` holds no stand-in, so all other code imports as ever.

`msta3d.pth` imports this module whenever Python starts, so its top level imports nothing heavy.
"""

import atexit
import builtins
import gc
import sys
from importlib import import_module
from importlib.util import find_spec, resolve_name

# Only functions and classes are imported from these, and none registers anything.
DEFERRED = (
    *("lyft_dataset_sdk", "matplotlib", "nuscenes", "open3d", "seaborn", "shapely", "sklearn"),
    *("torch.utils.flop_counter", "transformers", "trimesh"),
)
# These register what shards a training, and import half of `torch.distributed` for it.
SHARDING = (
    "mmengine._strategy.fsdp",
    "mmengine.model.wrappers.fully_sharded_distributed",
    "mmengine.optim.optimizer.zero_optimizer",
)
IMPORTERS = "mmengine", "mmcv", "mmdet", "mmdet3d", "msta3d"
MANY = 100  # Modules.


class _StandIn:
    """A module, or a name in one, until it is called, subclassed or asked for an attribute."""

    def __init__(self, module: str, name: str = "") -> None:
        self._module, self._name = module, name

    @property
    def __wrapped__(self) -> object:
        if not self._name:
            return import_module(self._module)
        return getattr(__import__(self._module, fromlist=[self._name]), self._name)

    def __getattr__(self, name: str) -> object:
        if name.startswith("__") and name != "__name__":  # Annotations probe for such names.
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self.__wrapped__(*args, **kwargs)  # type: ignore[operator]

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, self.__wrapped__)  # type: ignore[arg-type]

    def __subclasscheck__(self, kind: type) -> bool:
        return issubclass(kind, self.__wrapped__)  # type: ignore[arg-type]

    def __mro_entries__(self, _: tuple) -> tuple:
        return (self.__wrapped__,)


def _stand_in(module: str, names: tuple | None) -> _StandIn:
    """Return what `__import__` would: a module with these `names`, or else its top package."""
    found = _StandIn(module)
    vars(found).update({name: _StandIn(module, name) for name in names or ()})
    while not names and "." in module:
        module, _, last = module.rpartition(".")
        found, child = _StandIn(module), found
        setattr(found, last, child)
    return found


class QuickImports:
    """A block in which imports are deferred, and run without the garbage collector.

    Args:
        whole_process: Whether the block is all that the process does. The libraries' million
            objects are then frozen, or the collector would walk them again and again.
        also: Further modules to defer.
        importers: The packages and scripts whose imports are deferred.
    """

    def __init__(
        self, whole_process: bool = False, also: tuple = (), importers: tuple = IMPORTERS
    ) -> None:
        self.whole_process, self.importers = whole_process, importers
        self.deferred = tuple(f"{name}." for name in DEFERRED + also)

    def __enter__(self) -> None:
        self.usual, builtins.__import__ = builtins.__import__, self._import  # type: ignore[assignment]
        if self.whole_process:
            atexit.register(_before_exit)

    def __exit__(self, *_: object) -> None:
        builtins.__import__ = self.usual

    def _import(
        self,
        name: str,
        globals: dict | None = None,
        locals: dict | None = None,
        fromlist: tuple = (),
        level: int = 0,
    ) -> object:
        importer = globals.get("__name__", "") if globals else ""
        if importer.partition(".")[0] in self.importers:
            module = resolve_name("." * level + name, (globals or {}).get("__package__"))
            if importer.endswith(".vlfuse_helper") and module == "transformers":
                _refuse_transformers_5()
            elif self._defers(module):
                return _stand_in(module, fromlist)
        if name in sys.modules or not gc.isenabled():
            return self.usual(name, globals, locals, fromlist, level)
        before = len(sys.modules)
        gc.disable()
        try:
            return self.usual(name, globals, locals, fromlist, level)
        finally:
            if self.whole_process and len(sys.modules) > before + MANY:
                gc.freeze()
            gc.enable()

    def _defers(self, module: str) -> bool:
        listed = f"{module}.".startswith(self.deferred) and module not in sys.modules
        return listed and find_spec(module.partition(".")[0]) is not None


def _refuse_transformers_5() -> None:
    """mmdet would import for seconds, and then give up at a name that this release has moved."""
    from importlib.metadata import version

    if int(version("transformers").partition(".")[0]) >= 5:
        raise ImportError("mmdet's BERT layers need transformers 4")


def _before_exit() -> None:
    if "triton" in sys.modules:  # It would report every frozen object of its own as a leak.
        gc.unfreeze()


def serve_mim() -> None:
    """Make a block of this whole process, if it is one of the scripts that mim runs.

    `mim train` first runs its script with `-h`, which then needs neither torch nor mmdet3d.
    """
    scripts = tuple(f"mmdet3d/.mim/tools/{name}.py" for name in ("train", "test"))
    if any(word.replace("\\", "/").endswith(scripts) for word in sys.orig_argv):
        QuickImports(True).__enter__()
        QuickImports(also=("mmengine.runner", "mmdet3d.utils"), importers=("__main__",)).__enter__()
