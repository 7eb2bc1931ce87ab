"""The unit that a LAS file's coordinate system states, through pyproj."""

import math
import warnings
from pathlib import Path

from laspy import LasHeader

from msta3d.structures.limits import check_promise

# GeoTIFF keys. The units are EPSG codes, and overrule those of the coordinate systems.
_PLAN_UNIT, _HEIGHT_SYSTEM, _HEIGHT_UNIT = 3076, 4096, 4099
_MODEL, _PROJECTED = 1024, 1
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937, 1025: 0.001, 1033: 0.01}
_RECORD_HEADER_BYTES = 60


def stated_unit(path: Path, header: LasHeader) -> tuple[float, float, float] | None:
    """Return metres per unit along x, y and z: NaN for degrees, and None if nothing is stated."""
    try:
        if header.number_of_evlrs and not header.vlrs.get_by_id("LASF_Projection"):
            check_promise(header.number_of_evlrs, path.stat().st_size // _RECORD_HEADER_BYTES)
            with path.open("rb") as stream:
                header.read_evlrs(stream)
        return _unit(header)
    except Exception:  # The points are sound, and the user can give the unit.
        message = f"{path}: its coordinate system is unreadable, so its unit is unknown"
        warnings.warn(message, stacklevel=1)
        return None


def _unit(header: LasHeader) -> tuple[float, float, float] | None:
    records = header.vlrs.get("GeoKeyDirectoryVlr")
    keys = {key.id: key.value_offset for record in records for key in record.geo_keys}
    plan, height = _METRES.get(keys.get(_PLAN_UNIT, 0)), _METRES.get(keys.get(_HEIGHT_UNIT, 0))
    if not height and 1024 <= keys.get(_HEIGHT_SYSTEM, 0) < 32767:
        from pyproj import CRS

        # Older writers put a datum's code there, which is no system and has no unit.
        if not 5000 <= keys[_HEIGHT_SYSTEM] < 5200:
            height = CRS.from_epsg(keys[_HEIGHT_SYSTEM]).axis_info[0].unit_conversion_factor
    if not plan and (crs := header.parse_crs()):
        factors = [axis.unit_conversion_factor for axis in crs.axis_info]
        height = height or (factors[2] if len(factors) > 2 else None)
        if not crs.is_geographic:
            plan = factors[0]
        elif keys.get(_MODEL) != _PROJECTED:  # Else it is the base of a custom projection.
            plan = math.nan
    return (plan, plan, height or plan) if plan else None
