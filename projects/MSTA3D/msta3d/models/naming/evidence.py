"""What the size and the shape of I objects say about which of the T kinds each is."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix

from msta3d.geometry.sizes import upright_box, without_strays
from msta3d.structures.kinds import covered, kind_of, kinds, plain
from msta3d.structures.naming import Naming
from msta3d.structures.segmentation import members

SIZE_WEIGHT = 0.5
# Extents are compared as logarithms, after these metres are added: less than that is noise.
SLACK = np.array([0.1, 0.15, 0.1, 0.5])
SPREAD, PARTIAL = 0.18, 1.5  # Too small counts so much less than too large: scans miss parts.
OTHER_SHAPE, LEAST_SHAPE = 0.1, 0.001  # A kind's later `shapes`; what is added to every class.


def measure_extents(
    xyz: np.ndarray, height: np.ndarray, instance: np.ndarray, count: int
) -> np.ndarray:
    """Return `Naming.extent`, (I, 4).

    Args:
        xyz: Finite positions in metres with z up, (N, 3).
        height: Each point's height over its floor, (N,).
        instance: Its object, (N,), in [0, I), or -1 for none.
        count: I.
    """
    extent = np.zeros((count, 4), np.float32)
    for index, rows in enumerate(members(instance, count)):
        if len(rows):
            extent[index, :3] = upright_box(without_strays(xyz[rows]))[1].clip(1e-3)
            extent[index, 3] = max(np.percentile(height[rows], 2), 0)
    return extent


def mean_shapes(
    probs: np.ndarray, fine: np.ndarray, instance: np.ndarray, count: int
) -> np.ndarray:
    """Average superpoints' `probs`, (S, D), over each object's points, (N,), to `Naming.shape`."""
    rows = np.flatnonzero(instance >= 0)
    members = csr_matrix((np.ones(len(rows)), (instance[rows], fine[rows])), (count, len(probs)))
    sums = members @ probs
    return (sums / sums.sum(1, keepdims=True).clip(1e-9)).astype(np.float32)


def own_classes(naming: Naming, names: Sequence[str]) -> np.ndarray:
    """Return the probability, (I, K), of each name that is no kind but a model's class."""
    probs = np.zeros((len(naming.label), len(names)))
    if naming.shape is not None and naming.shape_classes is not None:
        classes = {plain(name): column for column, name in enumerate(naming.shape_classes)}
        for column, name in enumerate(map(plain, names)):
            if name in classes.keys() - {"object", "void"} and kind_of(name)[0] < 0:
                probs[:, column] = naming.shape[:, classes[name]]
    return probs


def kind_prior() -> np.ndarray:
    """Return how common each kind is, (T,), with a sum of 1."""
    prior = np.exp([kind.common for kind in kinds()])
    return prior / prior.sum()


def kind_logits(naming: Naming) -> np.ndarray:
    """Return the kinds' logits, (I, T), by all that is known but the pictures."""
    logits = np.tile(np.log(kind_prior()), (len(naming.label), 1))
    if naming.shape is not None and naming.shape_classes is not None:
        rows = naming.shape.any(1)
        logits[rows] = _by_shape(naming.shape[rows], naming.shape_classes.tolist())
    if naming.extent is not None:
        rows = naming.extent.any(1)
        logits[rows] += SIZE_WEIGHT * _by_size(naming.extent[rows])
    return logits


def _by_shape(shape: np.ndarray, classes: list[str]) -> np.ndarray:
    """Share each class's probability, (I, D), among the kinds that have that shape."""
    shares = np.zeros((len(classes), len(kinds())))
    for column, kind in enumerate(kinds()):
        for rank, name in enumerate(kind.shapes):
            if name in classes:
                shares[classes.index(name), column] = OTHER_SHAPE if rank else 1
    for row in np.flatnonzero(~shares.any(1)):  # A class of a user's own may be a kind too.
        if (column := kind_of(classes[row])[0]) >= 0:
            shares[row, covered(column)] = 1
    shares[np.ix_(~shares.any(1), ~shares.any(0))] = 1  # Void stands for what has no class.
    shares *= kind_prior() / shares.sum(0).clip(1e-9)
    shares /= shares.sum(1, keepdims=True).clip(1e-9)
    return np.log((shape + LEAST_SHAPE) @ shares + 1e-9)


def _by_size(extent: np.ndarray) -> np.ndarray:
    """Return log densities that are flat within each kind's ranges, with long tails."""
    low, high = np.log(np.array([kind.ranges for kind in kinds()]).transpose(2, 0, 1) + SLACK)
    own = np.log(extent + SLACK)[:, None]
    outside = np.maximum((low - own) / PARTIAL, own - high).clip(0) / SPREAD
    return -(2 * np.log1p(outside**2 / 3) + np.log(high - low + 3 * SPREAD) / 2).sum(2)
