"""A generated scan's labels and colours, in the form that a `Scan` holds them."""

import numpy as np

from msta3d.synthetic.core.furniture import NYU40_OF, Label


def label_points(
    rng: np.random.Generator, labels: np.ndarray, owner: np.ndarray
) -> dict[str, np.ndarray]:
    """Return a room's fields from the NYU40 id of each item, (I,), and each point's item, (N,)."""
    annotated = (np.bincount(owner, minlength=len(labels)) > 0) & (labels != Label.UNANNOTATED)
    ids = np.zeros_like(labels)
    ids[annotated] = 1 + rng.permutation(annotated.sum())
    return {"semantic": labels[owner], "instance": ids[owner]}


def label_kinds(
    rng: np.random.Generator, kinds: np.ndarray, owner: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the fields of `label_points`, and `kind`, from any `Label` of each item, (I,)."""
    labels = np.array([NYU40_OF.get(kind, kind) for kind in kinds.tolist()], np.int64)
    return {**label_points(rng, labels, owner), "kind": kinds[owner]}


def to_bytes(rgb: np.ndarray) -> np.ndarray:
    """Return (N, 3) colours from 0 to about 1 as uint8."""
    return (255 * rgb.clip(0, 1)).round().astype(np.uint8)
