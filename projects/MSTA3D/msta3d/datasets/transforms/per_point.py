"""Keeps the arrays that have a row per point in step.

mmdet3d's transforms drop and reorder only the points and their label masks. So from loading to
packing, the points carry their row numbers as one more column, which any transform moves with
them. A step that reads another array first calls `follow_points`.
"""

import numpy as np
import torch

from msta3d.structures.errors import InputError

LABELS = ("pts_instance_mask", "pts_semantic_mask")
FOLLOWERS = ("superpoints", "grid_xyz", "pts_object_mask", "height")
_ROW = "row"  # The column's name in `attribute_dims`.
# float32 counts only to 2 ** 24, so a row number is the distance in bit patterns from 1.0.
_FIRST = np.float32(1).view(np.int32)


def check_points(results: dict) -> None:
    """Raise an `InputError` unless the points are finite and every array has a row for each."""
    points = results["points"].tensor.numpy()
    for key in (*FOLLOWERS, *LABELS):
        if key in results and len(results[key]) != len(points):
            raise InputError(f"{len(points)} points, but {len(results[key])} rows of {key}")
    if not len(points):
        raise InputError("it has no points")
    if not np.isfinite(points).all():
        count = (~np.isfinite(points)).any(1).sum()
        raise InputError(f"{count} points have coordinates or colours that are not finite")


def number_points(results: dict) -> None:
    """Give the points their row numbers, unless they have them. All arrays have to be in step."""
    if _numbers(results) is None:
        _append(results, [], numbered=True)


def append_columns(results: dict, *columns: np.ndarray) -> None:
    """Add values to the points, each (N,) or (C, N). The row numbers stay last."""
    numbered = _numbers(results) is not None
    drop_numbers(results)
    _append(results, list(columns), numbered)


def drop_numbers(results: dict) -> None:
    """Bring the arrays into step for the last time, and take the row numbers off the points."""
    follow_points(results)
    if _numbers(results) is None:
        return
    points = results["points"]
    points.attribute_dims = dict(points.attribute_dims)
    column = points.attribute_dims.pop(_ROW)
    before, after = points.tensor[:, :column], points.tensor[:, column + 1 :]
    points.tensor = torch.cat([before, after], 1) if after.shape[1] else before
    points.points_dim = points.tensor.shape[1]


def follow_points(results: dict) -> None:
    """Do to the other arrays what transforms have done to the points since the last call."""
    if (numbers := _numbers(results)) is None:
        return
    count = len(results["superpoints"])
    if np.array_equal(numbers, _first_numbers(count)):
        return
    rows = numbers - _FIRST
    if ((rows < 0) | (rows >= count)).any():
        column = results["points"].attribute_dims[_ROW]
        raise InputError(f"a transform changed column {column} of the points, their row numbers")
    numbers[:] = _first_numbers(len(rows))
    _take(results, rows, count, FOLLOWERS)
    truth = results.get("eval_ann_info", {})  # Only some transforms move its labels too.
    truth.update({key: results[key] for key in truth.keys() & LABELS})


def select_points(results: dict, rows: np.ndarray) -> dict:
    """Keep the points at `rows`, (M,), in every array."""
    follow_points(results)
    count, results["points"] = len(results["points"]), results["points"][rows]
    if (numbers := _numbers(results)) is not None:
        numbers[:] = _first_numbers(len(rows))
    _take(results, rows, count, (*FOLLOWERS, *LABELS))
    return results


def _take(results: dict, rows: np.ndarray, count: int, keys: tuple[str, ...]) -> None:
    """Keep `rows` of the `count` rows in the arrays with these keys."""
    truth = results.get("eval_ann_info", {})
    for arrays in (results, truth):
        for key in arrays.keys() & keys:
            arrays[key] = arrays[key].T.take(rows, -1).T  # They are laid out by column.
    # For whatever is written about the scene's file: its length, and where the points stand in it.
    truth.setdefault("file_length", count)
    truth["file_rows"] = truth["file_rows"][rows] if "file_rows" in truth else rows


def _first_numbers(count: int) -> np.ndarray:
    return np.arange(_FIRST, _FIRST + count, dtype=np.int32)


def _numbers(results: dict) -> np.ndarray | None:
    """Return a view of the points' row numbers, (N,) int32."""
    column = (results["points"].attribute_dims or {}).get(_ROW)
    return None if column is None else results["points"].tensor.numpy().view(np.int32)[:, column]


def _append(results: dict, columns: list[np.ndarray], numbered: bool) -> None:
    points = results["points"]
    if numbered:
        columns.append(_first_numbers(len(points)).view(np.float32))
    # Column by column, as the loader lays them out: the later steps are faster on that.
    parts = [np.atleast_2d(part) for part in (points.tensor.numpy().T, *columns)]
    points.points_dim = sum(map(len, parts))
    joined = np.empty((points.points_dim, len(points)), np.float32)
    points.tensor = torch.from_numpy(np.concatenate(parts, out=joined)).T
    if numbered:
        points.attribute_dims = {**(points.attribute_dims or {}), _ROW: points.points_dim - 1}
