"""The unit and the up direction as users give them."""

import math
from collections.abc import Sequence

from msta3d.structures.errors import InputError

UNITS = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1)}
AXES |= {f"-{name}": (-x, -y, -z) for name, (x, y, z) in AXES.items()}


def parse_unit(unit: str | float) -> float:
    """Return metres per unit, from one of `UNITS` or from that number itself."""
    try:
        metres = float(UNITS.get(str(unit).strip().lower(), unit))
    except (TypeError, ValueError):
        metres = math.nan
    if not 1e-9 <= metres <= 1e9:
        raise InputError(f"--unit {unit}: give {', '.join(UNITS)} or the metres per unit")
    return metres


def parse_up(up: str | Sequence[float]) -> tuple[float, float, float]:
    """Return a unit vector, from one of `AXES` or from three numbers."""
    try:
        if isinstance(up, str):
            text = up.strip("+()[] ").lower()
            x, y, z = map(float, AXES.get(text) or text.replace(",", " ").split())
        else:
            x, y, z = map(float, up)
    except (TypeError, ValueError):
        x = y = z = 0
    if not 0 < (length := math.hypot(x, y, z)) < math.inf:
        raise InputError(f"--up {up}: give {', '.join(AXES)}, auto or a vector such as 0,0.6,0.8")
    return x / length, y / length, z / length


def spell_up(up: Sequence[float]) -> str:
    """Return a unit vector as `--up` takes it, by name if it is within 3 degrees of an axis."""
    names = (name for name, axis in AXES.items() if math.dist(axis, up) < 0.05)
    return next(names, ",".join(f"{round(value, 2) + 0:g}" for value in up))
