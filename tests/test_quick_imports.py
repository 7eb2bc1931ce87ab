import builtins
import gc
import json
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from msta3d.quick_imports import QuickImports

HEAVY = """
import gc
collecting = gc.isenabled()
class Shape:
    def __init__(self, sides=3):
        self.sides = sides
"""
USER = """
from typing import Optional
import heavy.inner
import heavy.inner as inner
from heavy.inner import Shape
try:
    from absent import thing
except ImportError:
    thing = None
def area(shape: Optional[Shape]): ...
"""
COMMAND = """
import inspect, json, sys
from msta3d.quick_imports import DEFERRED, SHARDING, QuickImports, _StandIn

with QuickImports(also=SHARDING):
    import msta3d.apis.inferencer, mmdet3d.evaluation, mmdet3d.visualization
loaded = [name for name in (*DEFERRED, *SHARDING, "torch._dynamo") if name in sys.modules]
spaces = [vars(m) for name, m in list(sys.modules.items()) if name.startswith(("mm", "msta3d"))]
found = [value for space in spaces for value in space.values() if type(value) is _StandIn]
real = [one.__wrapped__ for one in found if not one._module.startswith("open3d")]
values = [repr(one) for one in real if not (callable(one) or inspect.ismodule(one))]
print(json.dumps([loaded, len(real), values]))
"""


@pytest.fixture
def user(tmp_path, monkeypatch):
    (tmp_path / "heavy").mkdir()
    for name, text in {"heavy/__init__": "", "heavy/inner": HEAVY, "user": USER}.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    usual = builtins.__import__
    with QuickImports(also=("heavy", "absent"), importers=("user",)):
        module = import_module("user")
    assert builtins.__import__ is usual
    yield module
    for name in ("user", "heavy", "heavy.inner"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "use",
    [
        lambda user: user.Shape(4),
        lambda user: user.inner.Shape(4),
        lambda user: user.heavy.inner.Shape(sides=4),
    ],
)
def test_a_deferred_import_happens_on_first_use(user, use):
    assert "heavy" not in sys.modules
    assert user.thing is None
    shape = use(user)
    assert type(shape) is sys.modules["heavy.inner"].Shape
    assert shape.sides == 4
    assert isinstance(shape, user.Shape)
    assert not isinstance(4, user.Shape)


def test_a_subclass_gets_the_real_base(user):
    class Square(user.Shape):
        pass

    assert issubclass(Square, user.Shape)
    assert Square.__bases__ == (sys.modules["heavy.inner"].Shape,)


def test_others_import_at_once_and_the_collector_only_pauses(user):
    with QuickImports(also=("heavy",), importers=("user",)):
        from heavy.inner import Shape, collecting

        assert gc.isenabled()
    assert isinstance(Shape, type)
    assert not collecting


def test_the_libraries_are_spared_and_no_constant_is_deferred():
    printed = subprocess.check_output([sys.executable, "-c", COMMAND], text=True)
    loaded, stand_ins, constants = json.loads(printed.splitlines()[-1])
    assert loaded == []
    assert stand_ins > 20
    assert constants == []


def test_the_help_that_mim_asks_for_needs_no_torch():
    script = Path(find_spec("mmdet3d").origin).parent / ".mim/tools/train.py"
    line = [sys.executable, "-X", "importtime", script, "-h"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert "--cfg-options" in done.stdout
    imported = {row.rpartition("|")[2].strip() for row in done.stderr.splitlines()}
    assert "mmengine.config" in imported
    assert "torch" not in imported
