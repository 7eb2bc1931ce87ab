"""The shipped configs."""

from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path

from msta3d.structures.errors import InputError


def shipped_configs() -> dict[str, Path]:
    """Return the path of each runnable config by its name."""
    paths = Path(str(files("msta3d.configs"))).glob("[!_]*/*.py")
    return {path.stem: path for path in sorted(paths)}


def config_path(name: str) -> Path:
    """Return the path of a shipped config, given its name, or of an existing config file."""
    shipped = shipped_configs()
    if Path(name).is_file():
        return Path(name).resolve()
    if name.removesuffix(".py") not in shipped:
        stem = Path(name).stem.lower()
        close = get_close_matches(stem, shipped, 3) or [n for n in shipped if stem in n][:3]
        hint = f", such as {', '.join(close)}" if close else ""
        raise InputError(
            f"there is no config '{name}'; `msta3d config` lists the shipped ones{hint}"
        )
    return shipped[name.removesuffix(".py")]
