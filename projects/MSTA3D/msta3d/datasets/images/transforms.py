"""Steps for images. Between loading and packing, those of mmcv and mmdet fit in."""

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS
from mmengine.structures import BaseDataElement

from msta3d.fileio.images import read_photo, read_values
from msta3d.structures.errors import InputError


@TRANSFORMS.register_module()
class LoadLabelledImage(BaseTransform):
    """Adds `img` in BGR order, and `gt_seg_map`, which indexes `names`, with -1 for no class."""

    def transform(self, results: dict) -> dict:
        image, raw = read_photo(results["img_path"]), read_values(results["seg_map_path"])
        if raw.shape != image.shape[:2]:
            raise InputError(
                f"{results['seg_map_path']}: it is {raw.shape}, but its image {image.shape[:2]}"
            )
        labels = _renumbered(raw.astype(np.int32), results["class_ids"])
        return results | dict(img=image[..., ::-1].copy(), img_shape=raw.shape, gt_seg_map=labels)


@TRANSFORMS.register_module()
class SampleNames(BaseTransform):
    """Keeps up to `max_names` in random order: first those in the image, then any others."""

    def __init__(self, max_names: int = 10) -> None:
        self.max_names = max_names

    def transform(self, results: dict) -> dict:
        names, labels = results["names"], results["gt_seg_map"]
        present = np.bincount(labels.ravel() + 1, minlength=len(names) + 1)[1:] > 0
        kept = np.argsort(np.random.random(len(names)) - present)[: self.max_names]
        np.random.shuffle(kept)
        return results | dict(names=[names[k] for k in kept], gt_seg_map=_renumbered(labels, kept))


@TRANSFORMS.register_module()
class PackImageInputs(BaseTransform):
    """Packs what `CATSeg` takes."""

    def transform(self, results: dict) -> dict:
        sample = BaseDataElement(metainfo={key: results[key] for key in ("img_path", "names")})
        sample.gt_labels = torch.from_numpy(results["gt_seg_map"].astype(np.int64))
        image = results["img"][..., ::-1].transpose(2, 0, 1).copy()
        return dict(inputs=torch.from_numpy(image), data_samples=sample)


def _renumbered(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Replace each of `values` by its index in `kept`, or else by -1."""
    table = np.full(max(kept) + 2, -1, np.int32)
    table[kept] = np.arange(len(kept))
    return table[values.clip(-1, len(table) - 1)]
