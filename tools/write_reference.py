"""Writes docs/reference.md from the docstrings, the commands' help and the configs' comments."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import groupby, takewhile
from pathlib import Path
from pkgutil import resolve_name

import click

from msta3d.apis.configs import shipped_configs
from msta3d.cli.main import main

PAGE = Path(__file__).parents[1] / "docs/reference.md"
# The public names, by module. Of a class with methods, those that are listed here are public.
PUBLIC = {
    "msta3d": """MSTA3DInferencer MSTA3DInferencer.__call__ MSTA3DInferencer.preprocess
        MSTA3DInferencer.forward PromptedInferencer PromptedInferencer.encode
        PromptedInferencer.find PromptedInferencer.track ObjectNamer ObjectNamer.__call__
        ObjectNamer.rename ObjectNamer.search load_model config_path Scan Segmentation
        Segmentation.class_name Segmentation.on_faces InputError""",
    "msta3d.apis.prepare": """prepare prepare_custom prepare_scannet prepare_s3dis generate
        write_plan""",
    "msta3d.preparation.plan": "Plan Job Scene Run stamp",
    "msta3d.structures.label_sets": "LabelSet",
    "msta3d.apis.superpoints": "write_superpoints",
    "msta3d.apis.folds": "average_folds",
    "msta3d.fileio.scans": "read_scan",
    "msta3d.fileio.results": "read_result read_segmentation",
    "msta3d.export.outputs": "write_outputs output_paths",
    "msta3d.models.msta3d": """Head Head.loss Head.predict Head.merge Head.adapt_weights
        TwinAttentionLayer TwinAttentionLayer.forward""",
    "msta3d.structures.decoder_io": "Positions",
    "msta3d.models.msta3d.matching": "query_fields object_fields",
    "msta3d.ops.cloud": "Cloud Cloud.farthest_points Cloud.sample Cloud.nearest Cloud.ball_query",
    "msta3d.ops.grouping": "interpolate",
    "msta3d.ops.superpoints.segment": "compute_superpoints",
    "msta3d.synthetic.room": "generate_room",
    "msta3d.synthetic.varied.room": "generate_varied_room",
    "msta3d.visualization.colours": "instance_colours",
    "msta3d.visualization.picture": "save_picture",
}
HEAD = """# Reference

<!-- Written by tools/write_reference.py. Change the docstrings, help texts or configs instead. -->
The [Python API](#python-api), the [commands](#commands) and the [configs](#configs).

## Python API

These are the public names. A config needs `msta3d.plugin` in its `custom_imports`."""
CONFIGS = """## Configs

A name reads `METHOD_BACKBONE_{devices}xb{batch}-SCHEDULE_DATA`. `msta3d config NAME` prints its
path, and `--config` and `--base` take the name itself."""


def signature(name: str, member: Callable) -> str:
    """Return a call with its arguments and their defaults. An exception takes just its message."""
    if name.endswith("Error"):
        return ""
    parameters = inspect.signature(member).parameters.values()
    plain = inspect.Signature(
        [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    )
    return f"```text\n{textwrap.fill(f'{name}{plain}', 100, subsequent_indent='    ')}\n```"


def markdown(docstring: str) -> str:
    """Turn the sections of a Google-style docstring into lists."""
    text = re.sub(r"^    ([\w*]+): ", r"- `\1`: ", docstring, flags=re.M)
    return re.sub(r"^(\w+):\n", r"*\1*\n\n", re.sub(r"^ +", "", text, flags=re.M), flags=re.M)


def python_api() -> Iterator[str]:
    for module, names in PUBLIC.items():
        for name in names.split():
            member = resolve_name(f"{module}:{name}")
            if "." in name:
                yield f"#### `{name}`"
            else:
                yield f"### `{name}`\n\n`from {module} import {name}`"
            yield from (signature(name, member), markdown(inspect.getdoc(member)))


def commands(group: click.Group, parent: click.Context) -> Iterator[str]:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, parent, name)
        yield f"### `{context.command_path}`\n\n```text\n{context.get_help()}\n```"
        if isinstance(command, click.Group):
            yield from commands(command, context)


def configs() -> Iterator[str]:
    for folder, paths in groupby(shipped_configs().values(), lambda path: path.parent.name):
        rows = [f"### `configs/{folder}`\n\n| Name | About |\n| --- | --- |"]
        for path in paths:
            comment = takewhile(lambda line: line[:1] == "#", path.read_text("utf-8").splitlines())
            rows.append(f"| `{path.stem}` | {' '.join(line[2:] for line in comment)} |")
        yield "\n".join(rows)


def reference() -> str:
    top = click.Context(main, info_name="msta3d", terminal_width=100, help_option_names=[])
    parts = HEAD, *python_api(), "## Commands", *commands(main, top), CONFIGS, *configs()
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
