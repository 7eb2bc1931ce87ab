"""A scan's objects as arrays (.npz), and as plain values for the other files of a result."""

import json
import os
import re
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from scipy.sparse import csr_matrix

from msta3d.fileio.places import remember
from msta3d.fileio.text import read_text
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.naming import Naming
from msta3d.structures.segmentation import (
    CONFIRMED,
    FACE_LABELS,
    MEASURES,
    STOREY_FIGURES,
    Segmentation,
)

# A result states the first version that holds all of it. An earlier reader would misread a named
# result's label of -1, and would lose what later ones add when it writes the result again.
_VERSIONS = 1, 2, 3, 4, 5, 6
FORMAT_VERSION, NAMED_VERSION, STRUCTURE_VERSION, SIZES_VERSION, EDITED_VERSION = _VERSIONS[:5]
SHAPES_VERSION = _VERSIONS[5]
RUNNERS_UP = 3
PLY_START = "ply\nformat binary_little_endian 1.0\ncomment msta3d format_version "
LAS_PREFIX = "msta3d_"  # With it, a file's own `instance` or `label` stays.
INVENTORY_COLUMNS = (
    *("scan", "storey", "id", "name", "score", "x", "y", "z"),
    *("length_m", "width_m", "height_m", "heading_deg", "points", "track", "result"),
)
GLB_GENERATOR = "msta3d"
_GLB_START = json.dumps(dict(asset=dict(generator=GLB_GENERATOR))).rstrip("}").encode()
_BUILDING = "built_in", *STOREY_FIGURES, *FACE_LABELS
_FIELD = "field_"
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
        box=by_id(segmentation.box, np.float64(np.nan)),
        classes=np.array(segmentation.classes, str),
        format_version=format_version(segmentation),
        **{_FIELD + name: values for name, values in segmentation.fields.items()},
    )
    if frame := segmentation.frame:
        arrays.update(unit=frame.unit, up=frame.up)
    if segmentation.structure is not None:
        arrays["structure"] = np.asarray(segmentation.structure, np.int8)
    for name in MEASURES if segmentation.size is not None else ():
        unused = np.int64(-1) if name == "storey" else np.float64(np.nan)
        arrays[name] = by_id(getattr(segmentation, name), unused)
    arrays.update({k: v for k in _BUILDING if (v := getattr(segmentation, k)) is not None})
    if segmentation.face_instance is not None:
        arrays["face_instance"] = _point_ids(segmentation, segmentation.face_instance)
    if segmentation.confirmed is not None:
        arrays["confirmed"] = by_id(segmentation.confirmed, np.False_)
        arrays["confirmed_points"] = segmentation.confirmed_points
    if _has_ids(segmentation):
        arrays["ids"] = ids
    if naming:
        arrays.update({key: v for key in _NAMING if (v := getattr(naming, key)) is not None})
        arrays["scan"] = Path(naming.scan).name
        if (encoder := Path(naming.encoder)).name and (encoder.is_absolute() or encoder.is_dir()):
            remember(naming.fingerprint, encoder)
            arrays["encoder"] = f"./{encoder.name}"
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
    if segmentation.naming and segmentation.naming.extent is not None:
        return SHAPES_VERSION
    if segmentation.confirmed is not None:
        return EDITED_VERSION
    if segmentation.size is not None:
        return SIZES_VERSION
    if segmentation.structure is not None:
        return STRUCTURE_VERSION
    return NAMED_VERSION if _has_ids(segmentation) else FORMAT_VERSION


def _has_ids(segmentation: Segmentation) -> bool:
    return segmentation.naming is not None or segmentation.ids is not None


def is_output(path: Path) -> bool:
    """Tell by its content whether one of our commands wrote a file that could pass for a scan."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return "format_version.npy" in _members(path)
    if suffix not in (".ply", ".las", ".laz", ".glb"):
        return False
    with suppress(OSError), path.open("rb") as file:
        start = file.read(2**16)
        is_copy = f"{LAS_PREFIX}instance".encode() in start and _is_arrays(path.with_suffix(".npz"))
        return is_copy or start.startswith(PLY_START.encode()) or start.startswith(_GLB_START, 20)
    return False


def is_inventory(path: Path) -> bool:
    """Tell by its header whether a table is an inventory, also after a spreadsheet has saved it."""
    with suppress(OSError), path.open("rb") as file:
        return re.findall(rb"\w+", file.read(99))[:5] == list(
            map(str.encode, INVENTORY_COLUMNS[:5])
        )
    return False


def result_arrays(path: Path) -> Path | None:
    """Return the .npz file of the result that this is a file of, if any."""
    if path.suffix.lower() in (".json", ".html") or (path.suffix != ".npz" and is_output(path)):
        path = path.with_suffix(".npz")
    return path if _is_arrays(path) else None


def is_edited(path: Path) -> bool:
    """Tell whether this is the .npz file of a result that `msta3d edit` has saved."""
    return path.suffix == ".npz" and _is_arrays(path) and "confirmed.npy" in _members(path)


def journal_of(path: Path) -> Path:
    """Return where `msta3d edit` lists its steps on the result with this .npz file."""
    return path.parent / ".msta3d/edits" / path.name / "journal.json"


def _is_arrays(path: Path) -> bool:
    return {"format_version.npy", "instance.npy", "box.npy"} <= _members(path)


def _members(path: Path) -> set[str]:
    with suppress(OSError, BadZipFile), ZipFile(path) as archive:
        return set(archive.namelist())
    return set()


def read_segmentation(path: str | os.PathLike) -> Segmentation:
    """Read the .npz file of a result, of any release, as the object that was written."""
    stored = read_result(path)
    listed = stored if "unit" in stored else _listing(Path(path))  # Once, only the JSON had it.
    ids, count = stored.get("ids"), len(stored["label"])
    try:
        result = Segmentation(
            **{key: stored[key] for key in ("instance", "label", "score", "box", "classes")},
            **{key: stored[key] for key in (*MEASURES, *_BUILDING, *CONFIRMED) if key in stored},
            frame=Frame(listed["unit"], listed["up"]) if "unit" in listed else None,
        )
        gaps = ids is not None and not np.array_equal(ids, range(count))
        rest: dict = {key: stored.get(key) for key in ("masks", "naming", "track", "structure")}
        return replace(
            replace(result[ids], ids=ids) if gaps else result,
            **rest,
            fields={k.removeprefix(_FIELD): v for k, v in stored.items() if k.startswith(_FIELD)},
        )
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: its arrays do not fit together ({error})") from error


def source_name(path: Path) -> str:
    """Return the name of the scan's file, from the JSON file beside a result; or else nothing."""
    return str(_listing(path).get("source") or "")


def _listing(path: Path) -> dict:
    with suppress(OSError, TypeError, ValueError):
        return dict(json.loads(read_text(path.with_suffix(".json"))))
    return {}


def read_result(path: str | os.PathLike) -> dict[str, Any]:
    """Read the .npz file of a segmented scan of N points with I objects.

    Returns:
        `instance` (N,), `label` (I,), `score` (I,) and `box` (I, 6) as in `Segmentation`,
        `classes` as a tuple of names, and `masks`: a sparse (I, N) bool matrix, or None.
        `naming` is a `Naming` or None. A named result also has the `ids` that have points, in
        the order of the rows of `naming`. `unit`, `up`, each `field_NAME` and the other arrays of
        a `Segmentation`, such as `structure` and `size`, are there if the file has them.
    """
    try:
        with open(path, "rb") as stream, NpzFile(stream) as arrays:
            version = arrays["format_version"].tolist()
            if version in _VERSIONS:
                return _unpack(arrays)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except (BadZipFile, EOFError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged, or not a result of msta3d segment ({error})") from error
    raise InputError(
        f"{path}: format version {version!r}, but this msta3d reads up to {_VERSIONS[-1]}"
    )


def _unpack(arrays: NpzFile) -> dict[str, Any]:
    result: dict[str, Any] = {name: arrays[name] for name in ("instance", "label", "score", "box")}
    optional = "ids", "track", "structure", *MEASURES, *_BUILDING, *CONFIRMED
    result.update({k: arrays[k] for k in arrays if k in optional or k.startswith(_FIELD)})
    result.update(classes=tuple(arrays["classes"].tolist()), masks=None, naming=None)
    if "unit" in arrays:
        result.update(unit=float(arrays["unit"]), up=tuple(arrays["up"].tolist()))
    if stored := {key: arrays[key] for key in _NAMING if key in arrays}:
        values: dict = {key: array if array.ndim else str(array) for key, array in stored.items()}
        result["naming"] = Naming(label=result["label"][result["ids"]], **values)
    if "mask_indptr" in arrays:
        indices, starts = arrays["mask_indices"], arrays["mask_indptr"]
        shape = len(starts) - 1, len(result["instance"])
        result["masks"] = csr_matrix((np.ones(len(indices), bool), indices, starts), shape)
        result["masks"].check_format()
    return result


def describe_objects(segmentation: Segmentation) -> list[dict[str, Any]]:
    """Give each object's id, label, class, score, points, box and any sizes as plain values.

    Named objects also get `seen`, and `runners_up`: the next names, with their probabilities.
    """
    counts = np.zeros(len(segmentation) + 1, np.int64)
    np.add.at(counts, segmentation.instance, 1)  # Unlike bincount, this copies nothing.
    ids, track = segmentation.object_ids.tolist(), segmentation.track
    confirmed = segmentation.confirmed
    objects: list[dict[str, Any]] = [
        {
            "id": ids[index],
            "label": int(label),
            "class": segmentation.class_name(index),
            "score": round(float(segmentation.score[index]), 6),
            "points": int(counts[index]),
            "box": segmentation.box[index].tolist(),
        }
        | describe_measures(segmentation, index)
        | ({} if track is None or track[index] < 0 else {"track": int(track[index])})
        | ({} if confirmed is None else {"confirmed": bool(confirmed[index])})
        for index, label in enumerate(segmentation.label)
    ]
    if naming := segmentation.naming:
        flags = np.c_[
            naming.seen if naming.vectors.shape[1] else naming.known, naming.known
        ].tolist()
        for entry, probs, (seen, known) in zip(objects, naming.probs, flags, strict=True):
            order = np.argsort(-probs, kind="stable")
            entry["seen"] = seen
            entry["runners_up"] = [
                {"class": segmentation.classes[label], "probability": round(float(probs[label]), 6)}
                for label in order[order != entry["label"]][: RUNNERS_UP * known]
            ]
    return objects


def describe_measures(segmentation: Segmentation, index: int) -> dict[str, Any]:
    """Give an object's size, centre, heading and storey as plain values, if they are known."""
    known = () if segmentation.size is None else MEASURES
    return {name: getattr(segmentation, name)[index].tolist() for name in known}


def describe_storeys(segmentation: Segmentation) -> list[dict[str, Any]] | None:
    """Give each storey's number, floor area and ceiling height; None for what is unknown."""
    if segmentation.floor_area is None:
        return None
    figures = np.transpose([getattr(segmentation, name) for name in STOREY_FIGURES]).round(3)
    rows = np.where(np.isnan(figures), np.array(None), figures).tolist()
    return [
        dict(storey=number, **dict(zip(STOREY_FIGURES, row, strict=True)))
        for number, row in enumerate(rows)
    ]


def storey_text(entry: dict[str, Any]) -> str:
    """Put one of `describe_storeys` into words."""
    area, height = (entry[name] for name in STOREY_FIGURES)
    if area is None:
        return f"Storey {entry['storey']}: no floor in the scan"
    ceiling = "no ceiling in the scan" if height is None else f"ceiling at {height:.2f} m"
    return f"Storey {entry['storey']}: {area:,.1f} square metres of floor, {ceiling}"


def point_fields(segmentation: Segmentation, rows: slice | np.ndarray) -> dict[str, np.ndarray]:
    """Give some points' instance, label and score, and their structure if that is known.

    The first three are -1, -1 and 0 outside any object.
    """
    instance, structure = segmentation.instance[rows], segmentation.structure
    return dict(
        instance=_point_ids(segmentation, instance),
        label=np.append(segmentation.label, -1).astype(np.int32).take(instance),
        score=np.append(segmentation.score, 0).astype(np.float32).take(instance),
        **({} if structure is None else dict(structure=structure[rows].astype(np.int8))),
    )


def _point_ids(segmentation: Segmentation, instance: np.ndarray) -> np.ndarray:
    if segmentation.ids is None:
        return instance
    return np.append(segmentation.ids, -1).astype(np.int32).take(instance)
