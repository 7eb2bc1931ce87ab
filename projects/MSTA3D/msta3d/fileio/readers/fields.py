"""From named per-point values to a `Scan`: which are position, and which are colour."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.units import UNITS


def _spellings(forms: Sequence[str], *parts: Sequence[str]) -> list[list[str]]:
    return [[form.format(part) for part in three] for three in parts for form in forms]


_PLACES = ("pos {}", "position {}", "point {}", "points {}", "coord {}", "{} coord")
_PAINTS = ("color {}", "colors {}", "colour {}", "colours {}", "rgb {}", "rgba {}", "{} color")
_DEGREES = [
    [*plan, height]
    for plan in (("longitude", "latitude"), ("lon", "lat"), ("long", "lat"), ("lng", "lat"))
    for height in ("altitude", "alt", "elevation", "elev", "ele", "height", "h", "z")
]
POSITIONS = [
    *_spellings(["{}"], "xyz", ("easting", "northing", "elevation")),
    *_spellings(_PLACES, "xyz", "012"),
    *_DEGREES,
]
COLOURS = [
    # CloudCompare calls its float colours Rf, Gf and Bf.
    *_spellings(["{}", "{}f", "diffuse {}", *_PAINTS], ("red", "green", "blue"), "rgb"),
    *_spellings(_PAINTS, "012"),
]
UNIT = re.compile(r"\s*[(\[](?!\d\])([^)\]]*)[)\]]")
PACKED = [["rgb"], ["rgba"]]  # Names for a colour in one number, as PCL has it.
_SPLAT = ("f_dc_0", "f_dc_1", "f_dc_2")
_HARMONIC_0 = 0.5 / np.sqrt(np.pi)
_GREY = 128
# Training starts a Gaussian at an opacity of 0.1, resets it to 0.01 now and then, and deletes it
# under 0.005 only during its first half. One that no photo needs sinks, and stays in the file.
_LEAST_OPACITY = 0.05


def find_names(names: Sequence[str], choices: Sequence[Sequence[str]]) -> list[str]:
    """Find the first of `choices` that is all in `names`, whatever case, punctuation and unit.

    Returns:
        Its names as `names` spells them; empty if there is none.
    """
    spelled = {_key(name): name for name in reversed(names)}
    found = ([spelled.get(_key(name), "") for name in choice] for choice in choices)
    return next(filter(all, found), [])


@lru_cache(1024)
def _key(name: str) -> str:
    return re.sub(r"[\s_.:\[\]]|(?<=\w)-", "", UNIT.sub("", name).lower())


def to_rgb(values: np.ndarray) -> np.ndarray:
    """Turn (N, 3) colours into uint8, from floats in 0-1, or from 0-255 or 0-65535."""
    if values.dtype == np.uint8:
        return values
    is_float = values.dtype.kind == "f"
    values = np.nan_to_num(values.astype(np.float32), copy=False)
    low, high = values.min(initial=0), values.max(initial=0)
    if low < -0.01 or high > 65535:
        raise InputError(f"colours run from {low:g} to {high:g}, not in 0-1, 0-255 or 0-65535")
    if high > 256:
        values //= 256
    elif is_float and high <= 1.01:
        values *= 255
    return values.round().clip(0, 255).astype(np.uint8)


def split_records(records: np.ndarray) -> dict[str, np.ndarray]:
    """Give a structured array's fields by name."""
    return {name: records[name] for name in records.dtype.names or ()}


def scan_from_fields(
    values: Mapping[str, np.ndarray], faces: np.ndarray | None = None, keep_colours: bool = False
) -> Scan:
    """Build a scan from arrays by name, (N,) or (N, C); the latter become NAME_0, NAME_1..."""
    fields = {}
    for name, array in values.items():
        if array.ndim == 1 or array.shape[1:] == (1,):
            fields[name] = array.reshape(-1)
        elif array.ndim == 2:
            fields.update({f"{name}_{i}": column for i, column in enumerate(array.T)})

    def take(choices: Sequence[Sequence[str]], keep: bool = False) -> np.ndarray | None:
        names = find_names(list(fields), choices)
        if any(fields[name].dtype.kind not in "iuf" for name in names):
            raise InputError(f"{', '.join(names)} must hold real numbers")
        columns = [fields[name] if keep else fields.pop(name) for name in names]
        return np.stack(columns, axis=1) if names else None

    unit = _unit(find_names(list(fields), POSITIONS))
    if (xyz := take(POSITIONS)) is None:
        raise InputError(f"no x, y and z among the fields ({', '.join(list(fields)[:12])})")
    if (rgb := take(COLOURS, keep_colours)) is None and (splat := take([_SPLAT])) is not None:
        rgb = (0.5 + _HARMONIC_0 * splat).clip(0, 1)
    numeric = [name for name, array in fields.items() if array.dtype.kind in "biuf"]
    if rgb is None and (packed := find_names(numeric, PACKED)):
        rgb = _unpack(fields.pop(packed[0]))
    # Copies in native byte order: torch takes no other, and a view would keep the file mapped.
    fields = {name: np.array(v, v.dtype.newbyteorder("=")) for name, v in fields.items()}
    rgb = None if rgb is None else to_rgb(rgb)
    return Scan(xyz, rgb, faces, fields, unit, hidden=_hidden(fields, numeric))


def _unit(names: list[str]) -> tuple[float, float, float] | None:
    """Return the metres per unit that the position's names state, as in "X [mm]"."""
    if find_names(names, _DEGREES):
        return np.nan, np.nan, 1
    stated = [UNITS.get(found[1].strip().lower(), 0) for found in map(UNIT.search, names) if found]
    return (stated[0], stated[1], stated[2]) if len(stated) == 3 and all(stated) else None


def _unpack(values: np.ndarray) -> np.ndarray:
    """Give (N, 3) colours for (N,) numbers, each the integer or the float that has their bits."""
    single = values.dtype.kind == "f" and values.itemsize == 4
    if single or not ((values == values.round()) & (np.abs(values) < 2.0**32)).all():
        bits = values.astype(np.float32).view(np.uint32)
    else:
        bits = values.astype(np.int64)
    return (bits[:, None] >> (16, 8, 0) & 255).astype(np.uint8)


def _hidden(fields: dict[str, np.ndarray], numeric: list[str]) -> np.ndarray | None:
    """Mark the Gaussians that cannot be seen, and the points that LAS counts as deleted."""
    if splat := find_names(numeric, [("opacity", "scale_0", "rot_0")]):
        hidden = fields[splat[0]] < np.log(_LEAST_OPACITY / (1 - _LEAST_OPACITY))  # It is a logit.
    elif withheld := find_names(numeric, [["withheld"]]):
        hidden = fields[withheld[0]] > 0
    else:
        return None
    return hidden if hidden.any() else None


def join_scans(parts: Sequence[Scan]) -> Scan:
    """Put a file's parts end to end. Fields that all have stay; missing colour is grey."""
    if len(parts) < 2:
        return parts[0] if parts else Scan(np.empty((0, 3)))
    starts = np.cumsum([0, *map(len, parts)])
    faces = [p.faces + at for p, at in zip(parts, starts, strict=False) if p.faces is not None]
    rgb = [blank_colours(len(part)) if part.rgb is None else part.rgb for part in parts]
    names = [name for name in parts[0].fields if all(name in part.fields for part in parts)]
    return Scan(
        np.concatenate([part.xyz for part in parts]),
        np.concatenate(rgb) if any(part.rgb is not None for part in parts) else None,
        np.concatenate(faces) if faces else None,
        {name: np.concatenate([part.fields[name] for part in parts]) for name in names},
    )


def blank_colours(count: int) -> np.ndarray:
    """The (count, 3) colours of points that have none, in a scan where others do."""
    return np.full((count, 3), _GREY, np.uint8)
