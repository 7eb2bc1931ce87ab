"""Refusing a scan whose unit or up direction is plainly not the assumed one."""

import warnings
from collections.abc import Sequence

import numpy as np

from msta3d.geometry.thinning import number_cells
from msta3d.geometry.upright import is_camera_view, up_candidates
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.units import spell_up

THICKEST = 30.0  # Metres. No indoor scan is this large in every direction.
TALLEST_STOREY = 5.0  # Two storeys of a home are little more.
# From where on the user is warned, and the scan is refused.
SCORE_GAPS = (0.25, 0.4)
TILTS = (10, 20)  # Degrees.


def check_unit(xyz: np.ndarray, is_mesh: bool) -> None:
    """Raise an `InputError` if distinct points, (N, 3), cannot be in metres."""
    few = xyz[:: 1 + len(xyz) // 5000]
    low, high = np.percentile(few, (5, 95), 0, method="nearest")
    few = few[((few >= low) & (few <= high)).all(1)]
    if (size := (high - low).max()) < THICKEST or len(few) < 4:
        return
    thickness = np.ptp(few @ np.linalg.eigh(np.cov(few.T))[1][:, 0])
    if thickness < THICKEST:
        cells = number_cells(xyz, 1.0)
        if is_mesh or np.median(np.bincount(cells)[cells]) > 2:
            return
    guess = "mm" if thickness > 500 or size > 1500 else "cm"
    raise InputError(
        f"it would be {size:,.0f} m across, so its unit seems not to be the metre; pass --unit "
        f"{guess} or another unit (--unit m if it is right)"
    )


def check_stated(scan: Scan, unit: float, up: Sequence[float], name: str) -> None:
    """Warn if the unit or up in use contradicts the file, as in a folder of mixed formats."""
    if scan.unit and abs(unit / scan.unit[0] - 1) > 0.01:
        message = f"--unit overrules the file's own {scan.unit[0]:g} m per unit"
        warnings.warn(f"{name}: {message}", stacklevel=1)
    if scan.up and np.dot(up, scan.up) < 0.5:
        warnings.warn(f"{name}: --up overrules the format's own {spell_up(scan.up)}", stacklevel=1)


def check_height(heights: np.ndarray, name: str) -> None:
    """Warn of a scan that is taller than a storey, from its points' heights in metres, (N,)."""
    low, high = np.percentile(heights[:: 1 + len(heights) // 5000], (1, 99))
    if high - low > TALLEST_STOREY:
        warnings.warn(
            f"{name}: it is {high - low:.1f} m tall; if it is in feet, pass --unit ft, and if it "
            "has several storeys, segment each by itself",
            stacklevel=1,
        )


def estimate_up(xyz: np.ndarray, origin: np.ndarray, name: str) -> np.ndarray:
    """Return the likeliest up direction of points (N, 3) in metres that count from `origin`."""
    ups, scores = _candidates(xyz, origin)
    if not len(ups):
        raise InputError("it has too few planes to tell what is up; give --up an axis or a vector")
    best, *others = _likeliest(ups, scores)
    if others:
        message = f"took --up={spell_up(best)}, though --up={spell_up(others[0])} may be right"
        warnings.warn(f"{name}: {message}; look at the result", stacklevel=1)
    return best


def check_up(xyz: np.ndarray, origin: np.ndarray, up: np.ndarray, name: str) -> None:
    """Raise an `InputError` if `up` (3,) is plainly wrong, and warn if it is doubtful."""
    ups, scores = _candidates(xyz, origin)
    if not len(ups):
        return
    nearest = (ups @ up).argmax()
    tilt = np.degrees(np.arccos(min(1, ups[nearest] @ up)))
    gap = scores.max() - scores[nearest]
    likely = _likeliest(ups, scores) if gap > SCORE_GAPS[0] or tilt > TILTS[1] else ups[[nearest]]
    options = " or ".join(f"--up={spell_up(direction)}" for direction in likely)
    advice = f"try {options} (--up={spell_up(up.tolist())} if it is upright)"
    if gap > SCORE_GAPS[1] or tilt > TILTS[1]:
        raise InputError(f"it seems to be tilted or to lie on its side; {advice}")
    if gap > SCORE_GAPS[0] or tilt > TILTS[0]:
        warnings.warn(f"{name}: it may be tilted or lie on its side; {advice}", stacklevel=1)


def _candidates(xyz: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `up_candidates`. A depth image shows too little, so its camera counts as upright."""
    ups, scores = up_candidates(xyz)
    return ups, -ups[:, 1] if len(ups) and is_camera_view(xyz, origin) else scores


def _likeliest(ups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the best direction, and the second best if that comes close, (1 or 2, 3)."""
    # In a camera's frame, and in every common convention, x is level.
    scores = scores - SCORE_GAPS[0] * np.abs(ups[:, 0])
    order = np.argsort(-scores)[:2]
    return ups[order[scores[order] > scores.max() - SCORE_GAPS[0]]]
