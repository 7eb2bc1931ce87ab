"""Which unit and up direction a scan has, where the user does not say."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from msta3d.geometry import judge, thinning
from msta3d.geometry.upright import is_camera_view, up_candidates
from msta3d.structures.errors import InputError, Notice
from msta3d.structures.scan import Scan
from msta3d.structures.units import UNITS, spell_up

USUAL_UNITS = {UNITS[name]: name for name in ("m", "ft", "in", "cm", "mm")}
# Between and beyond those. A scan that fits one of these best has no known scale.
ODD_UNITS = (10, 5.5, 3.3, 2, 0.17, 0.1, 0.05, 0.004)
WIDEST = 30.0  # Metres. No indoor scan is this large in every direction.
# A reading that leaves fewer cells, fewer to the square metre, or fewer metres, shows no room.
LEAST_CELLS, LEAST_DENSITY, THINNEST = 300, 20, 0.5
# In log-odds. The expected reading is taken at once from `SURE` on. Another has to reach `LIKELY`,
# or `FAIR` if it is far-fetched, to make up for its rarity, and then to lead by `LEAD`.
SURE, FAIR, LIKELY, LEAD = 2.5, 1.5, -2.0, 0.5
RARITY = dict(unit=4.0, odd_unit=3.5, y=2.5, axis=3.5, tilted=4.5, x=8.6, glimpse=5.0)
# From these odds on, the expected direction yields to a file's axis no sooner than to a tilted one.
# The walls of an upright room face such an axis at some headings, and not at others.
FIRM = -1.0
ROOM_CELLS = 2800  # A glimpse with fewer has less to overturn an up direction with.


class Reading(NamedTuple):
    """Metres per unit and an up direction, with the log-odds that they are right."""

    unit: float
    up: tuple[float, ...]
    odds: float = -np.inf
    rarity: float = 0.0

    @property
    def merit(self) -> float:
        return self.odds - self.rarity


def choose_reading(
    xyz: np.ndarray,
    origin: Sequence[float],
    faces: np.ndarray | None,
    implied: Reading,
    name: str,
    free_unit: bool,
    free_up: bool,
    guess: bool = False,
) -> Reading:
    """Return the one plausible reading of a scan, and give notice if it is not the `implied` one.

    Args:
        xyz: Distinct points, scaled by the `implied` unit, (N, 3).
        origin: Where they count from, (3,).
        faces: Their triangles, (F, 3), or None.
        implied: What the options, or else the file, or else the defaults say. It stands if no
            reading looks like a room, unless the scan is then far too large.
        name: What messages call the scan.
        free_unit: Whether the unit is open.
        free_up: Whether the up direction is.
        guess: Take the likeliest up direction, however close another comes.

    Raises:
        InputError: Two readings are plausible, or the scale is unknown.
    """
    expected = implied
    if free_up and faces is None and is_camera_view(xyz, origin):
        expected = implied._replace(up=(0.0, -1.0, 0.0))
    sight = judge.Sight(_surface(xyz, faces), expected.up)
    xyz, cells, too_large = sight.xyz, sight.glance(), False
    if _odds(cells, expected.up) > SURE and not guess:
        readings = [expected._replace(odds=SURE)]
    else:
        readings = _readings(cells, implied.unit, expected, free_up, guess)
        leader = max(readings, key=lambda reading: reading.merit)
        doubted = readings[0].odds < LIKELY or leader is not readings[0]
        if free_unit and doubted and leader.merit < SURE:
            if too_large := _too_large(xyz, cells):
                readings.clear()
            for unit in {*USUAL_UNITS, *ODD_UNITS} - {implied.unit}:
                scaled = sight.glance(unit / implied.unit)
                readings += _readings(scaled, unit, expected, free_up, guess)
    # Many a shape looks a little like a room, at some scale or on some side.
    usual = (implied.unit, *USUAL_UNITS)
    readings = [
        r for r in readings if r.odds > FAIR or (r.unit in usual and r.rarity < RARITY["x"])
    ]
    best = max(readings, key=lambda reading: reading.merit, default=implied)
    if too_large and (best.odds < LIKELY or best.unit not in USUAL_UNITS):
        likely = f", perhaps about {best.unit:g}" * (best.odds >= LIKELY)
        raise InputError(
            f"it would be {_size(xyz):,.0f} m across. If it is an outdoor scan in metres, pass "
            f"--unit m; or else its own --unit{likely}"
        )
    best = expected if best.odds < LIKELY and not guess else best
    if best[:2] == implied[:2]:
        return implied
    options = _options(best, implied)
    if best.unit not in usual:
        raise InputError(
            f"its scale is unknown: it looks like a room only with about {options}. Measure a "
            f"known length to find the metres per unit ({_options(implied, best)} if it is right)"
        )
    rivals = [r for r in readings if r.merit > best.merit - LEAD > -np.inf and r[:2] != best[:2]]
    if rivals := [r for r in rivals if r.unit in usual]:
        rival = max(rivals, key=lambda reading: reading.merit)
        if not (guess and rival.unit == best.unit):
            both = f"{_options(best, rival)} or {_options(rival, best)}"
            raise InputError(f"two readings of it are plausible; pass {both}")
        options += f", though {_options(rival, best)} may be right"
    warnings.warn(f"{name}: took {options}", Notice, stacklevel=1)
    return best


def check_stated(scan: Scan, unit: float, up: Sequence[float], name: str) -> None:
    """Warn if an option contradicts the file, as in a folder of mixed formats."""
    if scan.unit and abs(unit / scan.unit[0] - 1) > 0.01:
        message = f"--unit overrules the file's own {scan.unit[0]:g} m per unit"
        warnings.warn(f"{name}: {message}", stacklevel=1)
    if scan.up and np.dot(up, scan.up) < 0.5:
        warnings.warn(f"{name}: --up overrules the format's own {spell_up(scan.up)}", stacklevel=1)


def _readings(
    cells: np.ndarray, unit: float, expected: Reading, free_up: bool, guess: bool
) -> list[Reading]:
    """Judge the `expected` direction in what `glance` gave for a unit, and then any others."""
    readings: list[Reading] = []
    if not _shows_a_room(cells):
        return [Reading(unit, expected.up)]
    others = map(tuple, up_candidates(cells).tolist()) if free_up else ()
    for up in dict.fromkeys([expected.up, *others]):
        odds, rarity = judge.log_odds(cells, up, 96), _rarity(unit, up, expected, guess)
        if up != expected.up and not guess:
            if readings[0].odds > FIRM:
                rarity = max(rarity, readings[0].rarity + RARITY["tilted"])
            rarity += RARITY["glimpse"] * max(1 - len(cells) / ROOM_CELLS, 0)
        if odds > 2 * LIKELY or not rarity:  # It may matter, so it is worth a closer look.
            odds = judge.log_odds(cells, up, 1200)
        readings.append(Reading(unit, up, odds, rarity))
    return readings


def _surface(xyz: np.ndarray, faces: np.ndarray | None) -> np.ndarray:
    """Return points that show the surface at any scale, which a coarse mesh's vertices do not."""
    if faces is not None and len(faces) < 100_000:
        faces = faces[np.ptp(xyz[faces], axis=1).max(1) <= 2 * _size(xyz)]  # Not to a stray.
        if area := thinning.face_areas(xyz, faces).sum():
            return thinning.sample_faces(xyz, faces, 200_000 / area)
    return xyz


def _size(xyz: np.ndarray) -> float:
    few = xyz[:: 1 + len(xyz) // 5000]
    return float(np.ptp(np.percentile(few, (5, 95), 0, method="nearest"), axis=0).max())


def _shows_a_room(cells: np.ndarray) -> bool:
    enough = len(cells) >= LEAST_CELLS and np.ptp(cells, axis=0).min() >= THINNEST
    return bool(enough and thinning.density(cells) >= LEAST_DENSITY)


def _odds(cells: np.ndarray, up: Sequence[float]) -> float:
    return judge.log_odds(cells, up) if _shows_a_room(cells) else -np.inf


def _too_large(xyz: np.ndarray, cells: np.ndarray) -> bool:
    """Tell whether a scan is wider than a room, and then too thick or too sparse for a building."""
    if _size(xyz) < WIDEST:
        return False
    few = xyz[:: 1 + len(xyz) // 5000]
    across = few @ np.linalg.svd(few - few.mean(0), full_matrices=False)[2][-1]
    return np.ptp(np.percentile(across, (5, 95))) > WIDEST or len(cells) < LEAST_CELLS * 2


def _rarity(unit: float, up: tuple, expected: Reading, guess: bool) -> float:
    rarity = 0.0 if unit == expected.unit else RARITY["unit" if unit in USUAL_UNITS else "odd_unit"]
    if up == expected.up:
        return rarity
    # In a camera's frame, as in most others, x is level.
    if abs(up[0]) > 0.9:
        return rarity + RARITY["x"] - guess * RARITY["axis"]
    kind = "y" if up[1] == 1 else "axis" if max(map(abs, up)) == 1 else "tilted"
    return rarity + RARITY[kind] * (not guess)


def _options(reading: Reading, other: Reading) -> str:
    """Spell the options that tell a reading from another."""
    unit = f"--unit {USUAL_UNITS.get(reading.unit, f'{reading.unit:g}')}"
    parts = [unit] * (reading.unit != other.unit)
    return " ".join(parts + [f"--up={spell_up(reading.up)}"] * (reading.up != other.up))
