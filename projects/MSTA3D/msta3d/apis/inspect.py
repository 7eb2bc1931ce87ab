from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from msta3d.fileio.scans import read_scan


def inspect_scan(path: str | Path, *, columns: Sequence[str] | None = None) -> dict[str, Any]:
    """Read a scan and say what it holds, as plain data that JSON can take.

    Returns:
        `file`; the counts `points`, `finite_points`, `hidden_points` and `faces`; `min`, `max`
        and `size` of the finite points that are not hidden, in the file's unit, None without any;
        `colour`, whether there is any, `mean_colour` in 0-255, and `colour_from`, as `Scan` has
        it; and `fields`, with each one's `type`, `min` and `max`.
    """
    scan = read_scan(path, columns=columns)
    present = scan.xyz[scan.present()]
    return {
        "file": str(path),
        "points": len(scan),
        "finite_points": int(np.isfinite(scan.xyz).all(axis=1).sum()),
        "hidden_points": 0 if scan.hidden is None else int(scan.hidden.sum()),
        "faces": 0 if scan.faces is None else len(scan.faces),
        **_range(present),
        "size": np.ptp(present, axis=0).tolist() if len(present) else None,
        "colour": scan.rgb is not None,
        "mean_colour": None if scan.rgb is None else scan.rgb.mean(axis=0).round(1).tolist(),
        "colour_from": scan.colour_from,
        "fields": {name: _describe(values) for name, values in scan.fields.items()},
    }


def _describe(values: np.ndarray) -> dict[str, Any]:
    if values.dtype.kind in "biuf":
        return {"type": values.dtype.name, **_range(values[np.isfinite(values)])}
    return {"type": "text", **_range(values[:0])}


def _range(values: np.ndarray) -> dict[str, Any]:
    if not len(values):
        return {"min": None, "max": None}
    return {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
