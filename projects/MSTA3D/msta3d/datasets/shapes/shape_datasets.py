from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet3d.registry import DATASETS
from mmdet3d.structures.points import DepthPoints
from mmengine.dataset import BaseDataset

from msta3d.fileio.shapes import find_parts, find_shapes, read_parts, read_shape
from msta3d.geometry.thinning import face_areas, sample_faces
from msta3d.ops.cloud import Cloud
from msta3d.structures.errors import InputError

# How many parts each of ShapeNetPart's categories has. Its labels count on through them in turn.
SHAPENET_PARTS = dict(
    Airplane=4,
    Bag=2,
    Cap=2,
    Car=4,
    Chair=4,
    Earphone=3,
    Guitar=3,
    Knife=2,
    Lamp=4,
    Laptop=2,
    Motorbike=6,
    Mug=2,
    Pistol=3,
    Rocket=3,
    Skateboard=3,
    Table=3,
)
_Z_UP = dict(x=[1, 2, 0], y=[2, 0, 1], z=[0, 1, 2])  # Turns, not mirror images.


class _SingleObjects(BaseDataset):
    """Hands the pipeline `points`: z up, centred and scaled to the unit sphere.

    A process reads each file once, and keeps its points.
    """

    def __init__(self, entries: list[dict], up_axis: str, **kwargs: Any) -> None:
        if up_axis not in _Z_UP:
            raise InputError(f"up_axis is {up_axis!r}, but must be 'x', 'y' or 'z'")
        self._entries, self._axes = entries, _Z_UP[up_axis]
        self._cache: dict[str, tuple[np.ndarray, dict]] = {}
        super().__init__(**kwargs)

    def load_data_list(self) -> list[dict]:
        return self._entries

    def prepare_data(self, idx: int) -> Any:
        info = self.get_data_info(idx)
        if (path := info["lidar_path"]) not in self._cache:
            self._cache[path] = self._read(Path(path), info)
        xyz, arrays = self._cache[path]
        info.update({key: array.copy() for key, array in arrays.items()})
        return self.pipeline({**info, "points": DepthPoints(xyz.copy())})

    def _read(self, path: Path, info: dict) -> tuple[np.ndarray, dict]:
        """Return a shape's points, (N, 3) float32, and its other arrays by their keys."""
        raise NotImplementedError

    def _normalised(self, path: Path, xyz: np.ndarray) -> np.ndarray:
        xyz = (xyz - xyz.mean(0, np.float64))[:, self._axes]
        if not 0 < (radius := np.linalg.norm(xyz, axis=1).max()) < np.inf:
            raise InputError(f"{path}: its points are not finite, or are all in one place")
        return np.ascontiguousarray(xyz / radius, np.float32)


@DATASETS.register_module()
class ShapeDataset(_SingleObjects):
    """Shapes with one class each, in a folder like ModelNet40's. The label is `gt_labels_3d` (1,).

    Args:
        data_root: Holds `CLASS/SPLIT/*`, or `CLASS/*` and a list of names `*_SPLIT.txt`. A file
            is an OFF mesh or of any format that `msta3d segment` reads.
        split: Such as "train" or "test".
        num_points: The most points of a shape. They are spread by farthest point sampling over
            its points or, if it is a mesh, over its surface.
        up_axis: The axis that points up in the files. By default z, as in ModelNet40's meshes,
            but y in modelnet40_normal_resampled.
        metainfo: `classes` picks and orders classes; by default all, sorted.
        **kwargs: As for mmengine's `BaseDataset`.
    """

    def __init__(
        self,
        data_root: str,
        split: str,
        num_points: int = 1024,
        up_axis: str | None = None,
        metainfo: dict | None = None,
        **kwargs: Any,
    ) -> None:
        found = find_shapes(Path(data_root), split)
        classes = tuple((metainfo or {}).get("classes", found))
        if unknown := [name for name in classes if name not in found]:
            raise InputError(f"{data_root} has no class {unknown}")
        entries = [
            dict(lidar_path=str(path), gt_labels_3d=np.array([label]), num_classes=len(classes))
            for label, name in enumerate(classes)
            for path in found[name]
        ]
        resampled = Path(data_root, "modelnet40_shape_names.txt").is_file()
        up_axis = up_axis or ("y" if resampled else "z")
        self.num_points = num_points
        super().__init__(entries, up_axis, metainfo=dict(classes=classes), **kwargs)

    def _read(self, path: Path, info: dict) -> tuple[np.ndarray, dict]:
        shape = read_shape(path)
        xyz, faces = shape.xyz, shape.faces
        if faces is not None and 0 < (area := face_areas(xyz, faces).sum()) < np.inf:
            xyz = sample_faces(xyz, faces, 8 * self.num_points / area)
        xyz = self._normalised(path, xyz)
        cloud = Cloud(torch.from_numpy(xyz), [len(xyz)])
        return xyz[cloud.farthest_points([self.num_points]).numpy()], {}


@DATASETS.register_module()
class ShapePartDataset(_SingleObjects):
    """Shapes with a part label for each point, `pts_semantic_mask`, laid out as ShapeNetPart is.

    The metainfo has the parts as `classes`, the `categories`, and `first_parts`: category c owns
    the labels from `first_parts[c]` up to `first_parts[c + 1]`.

    Args:
        data_root: Holds `synsetoffset2category.txt`, `train_test_split/` and a folder a category.
        split: Such as "train" or "test", or several.
        parts: Each category's number of parts, in the labels' order; ShapeNetPart's by default.
        up_axis: The axis that points up in the files.
        **kwargs: As for mmengine's `BaseDataset`.
    """

    def __init__(
        self,
        data_root: str,
        split: str | Sequence[str],
        parts: Mapping[str, int] | None = None,
        up_axis: str = "z",
        **kwargs: Any,
    ) -> None:
        parts = parts or SHAPENET_PARTS
        self.first_parts = list(accumulate(parts.values(), initial=0))
        numbers, entries = {name.lower(): number for number, name in enumerate(parts)}, []
        for title in [split] if isinstance(split, str) else split:
            for name, paths in find_parts(Path(data_root), title).items():
                if name.lower() not in numbers:
                    raise InputError(f"{data_root}: the dataset's `parts` lacks {name!r:.80}")
                entries += [dict(lidar_path=str(p), category=numbers[name.lower()]) for p in paths]
        classes = tuple(f"{name} {part}" for name, count in parts.items() for part in range(count))
        metainfo = dict(classes=classes, categories=tuple(parts), first_parts=self.first_parts)
        super().__init__(entries, up_axis, metainfo=metainfo, **kwargs)

    def _read(self, path: Path, info: dict) -> tuple[np.ndarray, dict]:
        first, stop = self.first_parts[info["category"] : info["category"] + 2]
        shape, labels = read_parts(path, first, stop - first)
        return self._normalised(path, shape.xyz), dict(pts_semantic_mask=labels)
