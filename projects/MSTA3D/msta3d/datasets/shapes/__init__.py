"""Data for the point networks' own tasks: single objects, and rooms of one size."""

from msta3d.datasets.shapes.sampling import FixedSizeSample, SphereCrop
from msta3d.datasets.shapes.shape_datasets import ShapeDataset, ShapePartDataset

__all__ = ["FixedSizeSample", "ShapeDataset", "ShapePartDataset", "SphereCrop"]
