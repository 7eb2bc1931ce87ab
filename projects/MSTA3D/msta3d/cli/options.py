"""Options that several commands have."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from msta3d.export.formats import FORMATS, OPTIONAL
from msta3d.structures.units import parse_unit, parse_up


class Once(click.Option):
    """An option with a value. click would keep only the last, if it were given twice."""

    def __init__(self, *args: Any, default: Any = None, parse: Any = None, **kwargs: Any) -> None:
        def single(_: click.Context, __: click.Parameter, values: tuple) -> Any:
            if len(set(values)) > 1:
                raise click.UsageError(f"{self.opts[0]} is given {len(values)} times; give it once")
            value = values[0] if values else default
            return parse(value) if parse and value is not None else value

        if default is not None:
            kwargs["help"] += f" Default: {default}."
        kwargs.update(multiple=True, callback=single)
        super().__init__(*args, **kwargs)


def option(*names: str, **settings: Any) -> Callable:
    """As `click.option`, for one with a value. `parse` checks that before any model loads."""
    return click.option(*names, cls=Once, **settings)


def group(*decorators: Callable) -> Callable:
    """Return one decorator for several options."""

    def decorate(function: Callable) -> Callable:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


out_dir = option("--out", required=True, metavar="DIR", help="Where to write the results.")
out_argument = click.argument("out", type=click.Path(file_okay=False, path_type=Path))
workers = option(
    "--workers", type=click.IntRange(1), help="Processes. Default: one a core, up to 8."
)
columns = option(
    "--columns",
    metavar="NAMES",
    help="Names for the columns of a text, .npy or .bin file, such as x,y,z,r,g,b,label.",
)
up = option(
    "--up",
    metavar="AXIS",
    parse=lambda up: up if up.lower() == "auto" else parse_up(up),
    help="x, y, z, -x, -y, -z, a vector such as 0,0.6,0.8, or auto. Default: judged.",
)


def unit(*aliases: str) -> Callable:
    text = "m, dm, cm, mm, ft, in, or metres per unit. Default: judged."
    return option("--unit", *aliases, "unit", metavar="UNIT", parse=parse_unit, help=text)


reading = group(unit(), up, columns)


def model(checkpoint: str, score_thr: str) -> Callable:
    """Return the options of the model that finds objects, given what two of them default to."""
    return group(
        option("--checkpoint", metavar="FILE", help=f"A trained model. Default: {checkpoint}."),
        option("--config", metavar="NAME|FILE", help="A config in place of the checkpoint's."),
        option(
            "--score-thr",
            type=click.FloatRange(0, 1),
            help=f"Leave out objects that score less. Default: {score_thr}.",
        ),
        option("--device", help="Such as cpu or cuda:1. Default: cuda if there is one."),
        click.option("--masks", is_flag=True, help="Also save the overlapping masks."),
    )


def outputs(**renamed: str) -> Callable:
    """Return a flag for each optional format, under its own name unless it is `renamed`."""
    flags = {name: f"--{renamed.get(name, name).replace('_', '-')}" for name in OPTIONAL}
    return group(*(click.option(f, is_flag=True, help=FORMATS[n].help) for n, f in flags.items()))
