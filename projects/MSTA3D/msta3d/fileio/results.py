"""A scan's objects as arrays (.npz) and as a list (.json)."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy.sparse import csr_matrix

from msta3d.structures.errors import InputError
from msta3d.structures.naming import Naming
from msta3d.structures.segmentation import Segmentation

# A named result has a version of its own, since a reader of the first would misread a label of -1.
FORMAT_VERSION, NAMED_VERSION = 1, 2
RUNNERS_UP = 3
_NAMING = [field.name for field in fields(Naming) if field.name != "label"]


def write_result(path: Path, segmentation: Segmentation) -> None:
    """Write the arrays that `read_result` reads."""
    ids, naming = segmentation.object_ids, segmentation.naming

    def by_id(values: np.ndarray, unused: np.generic) -> np.ndarray:
        rows = np.full((ids.max(initial=-1) + 1, *values.shape[1:]), unused)
        rows[ids] = values
        return rows

    arrays: dict[str, Any] = dict(
        instance=np.asarray(_point_ids(segmentation, segmentation.instance), np.int32),
        label=by_id(segmentation.label, np.int64(-1)),
        score=by_id(segmentation.score, np.float32(0)),
        box=by_id(segmentation.box.reshape(-1, 6), np.float64(np.nan)),
        classes=np.array(segmentation.classes, str),
        format_version=format_version(segmentation),
    )
    if naming:
        arrays.update({key: v for key in _NAMING if (v := getattr(naming, key)) is not None})
        arrays.update(ids=ids, unit=segmentation.unit, up=segmentation.up)
    if (masks := segmentation.masks) is not None:
        if not masks.data.all():  # A stored False is no member.
            masks = masks.copy()
            masks.eliminate_zeros()
        arrays.update(mask_indptr=masks.indptr, mask_indices=masks.indices)
    if segmentation.track is not None:
        arrays["track"] = np.asarray(segmentation.track, np.int64)
    np.savez(path, **arrays)


def format_version(segmentation: Segmentation) -> int:
    """Return the version that a result's files state."""
    return NAMED_VERSION if segmentation.naming else FORMAT_VERSION


def is_result(path: Path) -> bool:
    """Tell whether `write_result` wrote a file."""
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return {"format_version.npy", "instance.npy", "box.npy"} <= set(archive.namelist())
    return False


def read_result(path: str | os.PathLike) -> dict[str, Any]:
    """Read the .npz file of a segmented scan of N points with I objects.

    Returns:
        `instance` (N,), `label` (I,), `score` (I,) and `box` (I, 6) as in `Segmentation`,
        `classes` as a tuple of names, and `masks`: a sparse (I, N) bool matrix, or None.
        `naming` is a `Naming` or None. A named result also has `unit`, `up`, and the `ids` that
        have points, in the order of the rows of `naming`. A result of `msta3d track` has
        `track` (I,).
    """
    try:
        with open(path, "rb") as stream, NpzFile(stream) as arrays:
            version = arrays["format_version"].tolist()
            if version in (FORMAT_VERSION, NAMED_VERSION):
                return _unpack(arrays)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not a result of msta3d segment ({error})") from error
    raise InputError(
        f"{path}: format version {version!r}, but this msta3d reads up to {NAMED_VERSION}"
    )


def _unpack(arrays: NpzFile) -> dict[str, Any]:
    result: dict[str, Any] = {name: arrays[name] for name in ("instance", "label", "score", "box")}
    result.update(classes=tuple(arrays["classes"].tolist()), masks=None, naming=None)
    if arrays["format_version"] == NAMED_VERSION:
        ids, stored = arrays["ids"], {key: arrays[key] for key in _NAMING if key in arrays}
        values: dict = {key: array if array.ndim else str(array) for key, array in stored.items()}
        result.update(ids=ids, unit=float(arrays["unit"]), up=tuple(arrays["up"].tolist()))
        result["naming"] = Naming(label=result["label"][ids], **values)
    if "track" in arrays:
        result["track"] = arrays["track"]
    if "mask_indptr" in arrays:
        indices, shape = arrays["mask_indices"], (len(result["label"]), len(result["instance"]))
        masks = csr_matrix((np.ones(len(indices), bool), indices, arrays["mask_indptr"]), shape)
        masks.check_format()
        result["masks"] = masks
    return result


def write_object_list(
    path: Path, segmentation: Segmentation, source: str | None, files: Sequence[str] = ()
) -> None:
    """Write the objects as JSON, with the scan's file name and each object's file, if any."""
    objects = describe_objects(segmentation)
    for entry, file in zip(objects, files, strict=False):
        entry["file"] = file
    summary = dict(
        format_version=format_version(segmentation),
        source=source,
        points=len(segmentation.instance),
        unit=float(segmentation.unit),
        up=[float(value) for value in segmentation.up],
        classes=segmentation.classes,
        objects=objects,
    )
    path.write_text(json.dumps(summary, indent=2) + "\n", "ascii")


def describe_objects(segmentation: Segmentation) -> list[dict[str, Any]]:
    """Give each object's id, label, class, score, number of points and box as plain values.

    Named objects also get `seen`, and `runners_up`: the next names, with their probabilities.
    """
    counts = np.zeros(len(segmentation) + 1, np.int64)
    np.add.at(counts, segmentation.instance, 1)  # Unlike bincount, this copies nothing.
    ids = segmentation.object_ids.tolist()
    objects: list[dict[str, Any]] = [
        {
            "id": ids[index],
            "label": int(label),
            "class": segmentation.class_name(index),
            "score": round(float(segmentation.score[index]), 6),
            "points": int(counts[index]),
            "box": segmentation.box[index].tolist(),
        }
        | ({} if segmentation.track is None else {"track": int(segmentation.track[index])})
        for index, label in enumerate(segmentation.label)
    ]
    if naming := segmentation.naming:
        for entry, probs, seen in zip(objects, naming.probs, naming.seen.tolist(), strict=True):
            order = np.argsort(-probs, kind="stable")
            entry["seen"] = seen
            entry["runners_up"] = [
                {"class": segmentation.classes[label], "probability": round(float(probs[label]), 6)}
                for label in order[order != entry["label"]][: RUNNERS_UP * seen]
            ]
    return objects


def point_fields(segmentation: Segmentation, rows: slice | np.ndarray) -> dict[str, np.ndarray]:
    """Give the instance, label and score of some points; -1, -1 and 0 outside any object."""
    instance = segmentation.instance[rows]
    return dict(
        instance=_point_ids(segmentation, instance),
        label=np.append(segmentation.label, -1).astype(np.int32).take(instance),
        score=np.append(segmentation.score, 0).astype(np.float32).take(instance),
    )


def _point_ids(segmentation: Segmentation, instance: np.ndarray) -> np.ndarray:
    if segmentation.ids is None:
        return instance
    return np.append(segmentation.ids, -1).astype(np.int32).take(instance)
