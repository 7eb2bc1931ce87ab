"""Pipeline steps. `results["superpoints"]` is (N, 2): each point's fine and coarse superpoint."""

from msta3d.datasets.transforms.colour import RandomBrightness, SymmetricColor
from msta3d.datasets.transforms.geometry import (
    AddHeightAndSlope,
    CenterPoints,
    ElasticDistortion,
    RandomLinearMap,
)
from msta3d.datasets.transforms.loading import (
    ComputeSuperpoints,
    InstanceClassMapping,
    LoadSuperpoints,
)
from msta3d.datasets.transforms.packing import PackSuperpointInputs
from msta3d.datasets.transforms.recolouring import RandomRecolouring
from msta3d.datasets.transforms.sampling import SuperpointCrop, SuperpointSample
from msta3d.datasets.transforms.surface import AddSurfaceShape
from msta3d.datasets.transforms.weighing import WeighSuperpoints

__all__ = [
    "AddHeightAndSlope",
    "AddSurfaceShape",
    "CenterPoints",
    "ComputeSuperpoints",
    "ElasticDistortion",
    "InstanceClassMapping",
    "LoadSuperpoints",
    "PackSuperpointInputs",
    "RandomBrightness",
    "RandomLinearMap",
    "RandomRecolouring",
    "SuperpointCrop",
    "SuperpointSample",
    "SymmetricColor",
    "WeighSuperpoints",
]
