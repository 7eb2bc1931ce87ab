"""Images with label maps, on which CAT-Seg trains, and the views that name a prepared scan."""

from msta3d.datasets.images.label_map_dataset import LabelMapDataset
from msta3d.datasets.images.naming_dataset import NamingDataset
from msta3d.datasets.images.transforms import LoadLabelledImage, PackImageInputs, SampleNames

__all__ = [
    "LabelMapDataset",
    "LoadLabelledImage",
    "NamingDataset",
    "PackImageInputs",
    "SampleNames",
]
