"""A scan's objects as arrays (.npz) and as a list (.json)."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy.sparse import csr_matrix

from msta3d.structures.errors import InputError
from msta3d.structures.segmentation import Segmentation

FORMAT_VERSION = 1


def write_result(path: Path, segmentation: Segmentation) -> None:
    """Write the arrays that `read_result` reads."""
    arrays: dict[str, Any] = dict(
        instance=np.asarray(segmentation.instance, np.int32),
        label=np.asarray(segmentation.label, np.int64),
        score=np.asarray(segmentation.score, np.float32),
        box=np.asarray(segmentation.box, np.float64).reshape(-1, 6),
        classes=np.array(segmentation.classes, str),
        format_version=FORMAT_VERSION,
    )
    if (masks := segmentation.masks) is not None:
        if not masks.data.all():  # A stored False is no member.
            masks = masks.copy()
            masks.eliminate_zeros()
        arrays.update(mask_indptr=masks.indptr, mask_indices=masks.indices)
    if segmentation.track is not None:
        arrays["track"] = np.asarray(segmentation.track, np.int64)
    np.savez(path, **arrays)


def read_result(path: str | os.PathLike) -> dict[str, Any]:
    """Read the .npz file of a segmented scan of N points with I objects.

    Returns:
        `instance` (N,), `label` (I,), `score` (I,) and `box` (I, 6) as in `Segmentation`,
        `classes` as a tuple of names, and `masks`: a sparse (I, N) bool matrix, or None. A
        result of `msta3d track` also has `track` (I,).
    """
    try:
        with open(path, "rb") as stream, NpzFile(stream) as arrays:
            version = arrays["format_version"].tolist()
            if version == FORMAT_VERSION:
                return _unpack(arrays)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except (BadZipFile, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not a result of msta3d segment ({error})") from error
    raise InputError(f"{path}: format version {version!r}, but this msta3d reads {FORMAT_VERSION}")


def _unpack(arrays: NpzFile) -> dict[str, Any]:
    result: dict[str, Any] = {name: arrays[name] for name in ("instance", "label", "score", "box")}
    result.update(classes=tuple(arrays["classes"].tolist()), masks=None)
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
        format_version=FORMAT_VERSION,
        source=source,
        points=len(segmentation.instance),
        unit=float(segmentation.unit),
        up=[float(value) for value in segmentation.up],
        classes=segmentation.classes,
        objects=objects,
    )
    path.write_text(json.dumps(summary, indent=2) + "\n", "ascii")


def describe_objects(segmentation: Segmentation) -> list[dict[str, Any]]:
    """Give each object's id, label, class, score, number of points and box as plain values."""
    counts = np.zeros(len(segmentation) + 1, np.int64)
    np.add.at(counts, segmentation.instance, 1)  # Unlike bincount, this copies nothing.
    return [
        {
            "id": index,
            "label": int(label),
            "class": segmentation.classes[label],
            "score": round(float(segmentation.score[index]), 6),
            "points": int(counts[index]),
            "box": segmentation.box[index].tolist(),
        }
        | ({} if segmentation.track is None else {"track": int(segmentation.track[index])})
        for index, label in enumerate(segmentation.label)
    ]


def point_fields(segmentation: Segmentation, rows: slice | np.ndarray) -> dict[str, np.ndarray]:
    """Give the instance, label and score of some points; -1, -1 and 0 outside any object."""
    instance = segmentation.instance[rows]
    return dict(
        instance=instance,
        label=np.append(segmentation.label, -1).astype(np.int32).take(instance),
        score=np.append(segmentation.score, 0).astype(np.float32).take(instance),
    )
