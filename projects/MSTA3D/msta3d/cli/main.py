import os
import warnings
from importlib import import_module
from typing import Any

import click

from msta3d import __version__
from msta3d.quick_imports import SHARDING, QuickImports
from msta3d.structures.errors import InputError, Notice, printable

# Each is `command` in the module of its name, which imports `apis` only when it runs.
COMMANDS = (
    *("segment", "edit", "name", "search", "find", "track", "superpoints", "inspect"),
    *("prepare", "generate", "generate-rescans", "generate-shapes", "generate-views"),
    *("config", "convert-checkpoint", "average-folds", "info"),
)


class Commands(click.Group):
    """Finds commands by name, and reports bad input in one line instead of a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return import_module(f"msta3d.cli.{cmd_name.replace('-', '_')}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with QuickImports(whole_process=True, also=SHARDING):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Find every object in a 3D scan. Train and test with `mim train` and `mim test`."""
    # Idle threads that spin for long make a run many times slower once a core is busy.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    warnings.formatwarning = _format_warning


def _format_warning(message: Any, category: type[Warning], *_: Any, **__: Any) -> str:
    return f"{'Note' if issubclass(category, Notice) else 'Warning'}: {printable(str(message))}\n"
