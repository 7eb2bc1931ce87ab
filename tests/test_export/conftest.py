import numpy as np
import pytest

from msta3d.structures.segmentation import Segmentation


@pytest.fixture(scope="session")
def segmentation_of():
    """Returns a function: the `Segmentation` of points with given ids, with any field replaced."""

    def build(xyz, instance, **fields):
        count = instance.max(initial=-1) + 1
        parts = [xyz[instance == index] for index in range(count)]
        defaults = dict(
            instance=instance.astype(np.int32),
            label=np.arange(count) // 2 % 2,
            score=np.linspace(0.9, 0.3, count, dtype=np.float32),
            box=np.reshape([[part.min(0), part.max(0)] for part in parts], (-1, 6)),
            classes=("chair", "table"),
            superpoints=np.arange(len(xyz))[:, None] // (100, 900),
        )
        return Segmentation(**defaults | fields)

    return build
