"""Searching a named result by a description."""

import os

import numpy as np

from msta3d.apis.earlier_results import open_result
from msta3d.apis.object_namer import namer_of
from msta3d.fileio.results import describe_measures
from msta3d.structures.errors import InputError


def search_result(
    result: str | os.PathLike, text: str, top: int = 5, encoder: str | None = None
) -> list[dict]:
    """Rank the objects of a named result by how well a description fits them.

    Args:
        result: The .npz file of that run, or its .json, .html or .ply file.
        text: The description.
        top: The most objects to return.
        encoder: The result's model, if it is no longer where it was.

    Returns:
        Each one's `id`, `class`, `similarity`, which is a probability, `box` and, unless the result
        is older than those, `size`, `centre`, `heading` and `storey`. The best is first.
    """
    path, found = open_result(result)
    if not (naming := found.naming):
        raise InputError(f"{result}: it has no vectors; run `msta3d name SCAN --objects {path}`")
    probs = namer_of(naming, encoder, "cpu").search(naming, text)
    rows = np.argsort(np.where(naming.known, -probs, 1), kind="stable")[
        : min(top, naming.known.sum())
    ]
    return [
        {
            "id": int(found.object_ids[row]),
            "class": found.class_name(row),
            "similarity": round(float(probs[row]), 6),
            "box": found.box[row].tolist(),
        }
        | describe_measures(found, row)
        for row in rows
    ]
