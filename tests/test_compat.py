import subprocess
import sys

PROGRAM = """
import gc
from msta3d.compat import QuickImports

with QuickImports():
    try:
        import transformers
    except ImportError:
        print("hidden", gc.isenabled())
import transformers
with QuickImports():
    import transformers as again
print(again.name, gc.isenabled())
"""


def test_quick_imports_hide_transformers_only_within_the_block(tmp_path):
    (tmp_path / "transformers.py").write_text("name = 'found'")
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True)
    assert printed.split() == ["hidden", "False", "found", "True"]
