"""Keeps the arrays that have a row per point in step."""

import numpy as np

from msta3d.structures.errors import InputError

KEYS = ("superpoints", "grid_xyz", "pts_instance_mask", "pts_semantic_mask", "pts_object_mask")


def check_points(results: dict) -> None:
    """Raise an `InputError` unless the points are finite and every array has a row for each."""
    points = results["points"].tensor.numpy()
    for key in KEYS:
        if key in results and len(results[key]) != len(points):
            raise InputError(f"{len(points)} points, but {len(results[key])} rows of {key}")
    if not len(points):
        raise InputError("it has no points")
    if not np.isfinite(points).all():
        count = (~np.isfinite(points)).any(1).sum()
        raise InputError(f"{count} points have coordinates or colours that are not finite")


def select_points(results: dict, rows: np.ndarray) -> dict:
    """Keep the points at `rows`, (M,), in every array."""
    results["points"] = results["points"][rows]
    for arrays in (results, results.get("eval_ann_info", {})):
        for key in arrays.keys() & KEYS:
            arrays[key] = arrays[key].T.take(rows, -1).T  # They are laid out by column.
    return results
