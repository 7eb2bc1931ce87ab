from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdet.datasets import ADE20KSegDataset, CocoSegDataset
from mmdet3d.registry import DATASETS
from mmengine.dataset import BaseDataset

from msta3d.fileio.images import PHOTO_SUFFIXES
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import LabelSet

_COCO_UNUSED = (11, 25, 28, 29, 44, 65, 67, 68, 70, 82, 90)
# The classes of each benchmark, and their values in its own label maps.
_KNOWN = {
    "coco-stuff": (CocoSegDataset, [raw for raw in range(182) if raw not in _COCO_UNUSED]),
    "ade20k": (ADE20KSegDataset, list(range(1, 151))),
}


@DATASETS.register_module()
class LabelMapDataset(BaseDataset):
    """Images, each with a PNG file of the same name that holds a class id for each pixel.

    Args:
        data_root: The folder that holds both of `data_prefix`.
        data_prefix: The subfolders `images` and `labels`.
        label_set: "coco-stuff" or "ade20k"; None if `metainfo` gives the classes.
        metainfo: `classes` and their `class_ids`. Every other id is ignored.
        held_out: Classes whose names and pixels training never sees.
        **kwargs: As for mmengine's `BaseDataset`.
    """

    gives_names = True

    def __init__(
        self,
        data_root: str,
        data_prefix: dict,
        label_set: str | None = None,
        metainfo: dict | None = None,
        held_out: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        if label_set in _KNOWN and not metainfo:
            source, ids = _KNOWN[label_set]
            metainfo = dict(classes=map(str.strip, source.METAINFO["classes"]), class_ids=ids)
        elif label_set or not metainfo or not {"classes", "class_ids"} <= set(metainfo):
            raise InputError(
                f"give either a label_set ({', '.join(_KNOWN)}) or metainfo's classes and class_ids"
            )
        labels = LabelSet(tuple(metainfo["classes"]), tuple(metainfo["class_ids"]))
        if not set(held_out) < set(labels.classes):
            raise InputError(f"held_out {list(held_out)} must be some of the classes, and not all")
        pairs = zip(labels.classes, labels.class_ids, strict=True)
        self.ids = {n: raw for n, raw in pairs if kwargs.get("test_mode") or n not in held_out}
        super().__init__(
            metainfo=dict(classes=labels.classes, held_out=tuple(held_out)),
            data_root=data_root,
            data_prefix=data_prefix,
            **kwargs,
        )

    def load_data_list(self) -> list[dict]:
        """Pair each image with its label map."""
        images, labels = (Path(self.data_prefix[key]) for key in ("images", "labels"))
        entries = []
        for path in sorted(images.rglob("[!.]*")):
            if path.suffix.lower() in PHOTO_SUFFIXES:
                label_map = labels / path.relative_to(images).with_suffix(".png")
                if not label_map.is_file():
                    raise InputError(f"{label_map}, the label map of {path}, is missing")
                entries.append(dict(img_path=str(path), seg_map_path=str(label_map)))
        if not entries:
            raise InputError(f"{images} holds no image; `msta3d generate-views` renders some")
        return entries

    def get_data_info(self, idx: int) -> dict:
        """Add the `names` that this split knows, and their `class_ids`."""
        known = dict(names=list(self.ids), class_ids=list(self.ids.values()))
        return super().get_data_info(idx) | known
