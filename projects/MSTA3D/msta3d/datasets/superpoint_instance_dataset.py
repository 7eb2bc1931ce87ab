from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.datasets import ScanNetInstanceSegDataset
from mmdet3d.registry import DATASETS

from msta3d.datasets.transforms.loading import FOLDERS
from msta3d.fileio.infos import read_infos
from msta3d.structures import label_sets
from msta3d.structures.errors import InputError
from msta3d.structures.palette import instance_colours

_FOLDERS = dict(
    FOLDERS, pts="points", pts_instance_mask="instance_mask", pts_semantic_mask="semantic_mask"
)


@DATASETS.register_module()
class SuperpointInstanceDataset(ScanNetInstanceSegDataset):
    """Scenes in mmdet3d's indoor layout, with two superpoint scales and any classes.

    Args:
        data_root: The folder that `msta3d prepare` or `msta3d generate` wrote.
        ann_file: An info file in it, or several, such as S3DIS's areas.
        label_set: "scannet", "scannet200", "s3dis" or "starter"; None if `metainfo` gives them.
        metainfo: With a `label_set`, `classes` picks and orders some of its classes. Without
            one, it holds the fields of a `LabelSet`; by default those in the first info file.
        data_prefix: Subfolders that differ from the usual ones.
        structure: Whether wall, floor and ceiling get labels even where they are none of the K
            classes, for a `SemanticHead` and its metrics. They follow void, as K + 1 to K + 3.
        **kwargs: As for mmdet3d's `Seg3DDataset`.
    """

    def __init__(
        self,
        data_root: str,
        ann_file: str | Sequence[str],
        label_set: str | None = "scannet",
        metainfo: dict | None = None,
        data_prefix: dict | None = None,
        structure: bool = False,
        **kwargs: Any,
    ) -> None:
        names = [ann_file] if isinstance(ann_file, str) else ann_file
        self.ann_files = [Path(data_root, name) for name in names]
        if missing := [path for path in self.ann_files if not path.is_file()]:
            raise InputError(f"{missing[0]} is missing; `msta3d prepare` or `generate` writes it")
        if label_set is None and not metainfo:
            metainfo = read_infos(self.ann_files[0])["metainfo"]
        self.labels = labels = _labels(label_set, metainfo or {})
        self.structure_ids = labels.structure_ids if structure else {}
        palette = instance_colours(np.arange(len(labels.classes))).tolist()
        super().__init__(
            data_root=data_root,
            ann_file=names[0],
            metainfo=dict(asdict(labels), palette=palette),
            data_prefix={**_FOLDERS, **(data_prefix or {})},
            ignore_index=len(labels.classes),
            **kwargs,
        )

    def get_label_mapping(self, new_classes: Sequence[str] | None = None) -> tuple:
        """Return raw id to label, label to name, and the raw ids. The base knows only ScanNet's."""
        ids, names = self.labels.class_ids, self.labels.classes
        mapping = {raw: k for k, raw in enumerate(ids)}
        if further := {name: raw for name, raw in self.structure_ids.items() if name not in names}:
            names = label_sets.semantic_classes(names)
            mapping = {raw: names.index(name) for name, raw in further.items()} | mapping
        return mapping, dict(enumerate(names)), ids

    def get_seg_label_mapping(self, metainfo: dict | None = None) -> np.ndarray:
        """Return each raw id's label. The last entry is void, and stands for all larger ids."""
        table = np.full(max(*self.label_mapping, 40) + 2, len(self.labels.classes))
        table[list(self.label_mapping)] = list(self.label_mapping.values())
        return table

    def load_data_list(self) -> list[dict]:
        """Read the info files, without running code from them."""
        entries = []
        for path in self.ann_files:
            infos = read_infos(path)
            _check_class_ids(path, infos["metainfo"], self.labels)
            entries += infos["data_list"]
        if not entries:
            raise InputError(f"{', '.join(map(str, self.ann_files))} lists no scene")
        return [self.parse_data_info(entry) for entry in entries]

    def parse_data_info(self, info: dict) -> dict:
        """Add the superpoints' paths and what the transforms need to know about the labels."""
        info.pop("instances", None)  # Boxes follow from the points, after augmentation.
        name = Path(info["lidar_points"]["lidar_path"]).name
        info["superpoint_paths"] = [Path(self.data_prefix[s], name) for s in FOLDERS]
        info["non_object_ids"] = self.labels.non_object_ids
        # GlobalAlignment wants an array. Test scans have no matrix.
        info["axis_align_matrix"] = np.array(info.get("axis_align_matrix", np.eye(4)))
        return super().parse_data_info(info)

    def prepare_data(self, idx: int) -> dict:
        """Run the pipeline, naming the scene if its files are unusable."""
        try:
            return super().prepare_data(idx)
        except ValueError as error:
            raise InputError(f"{self.get_data_info(idx)['lidar_path']}: {error}") from error


def _check_class_ids(path: Path, stored: dict, labels: label_sets.LabelSet) -> None:
    """Refuse a config from before the folder was prepared anew with other classes."""
    ids = dict(zip(stored.get("classes", ()), stored.get("class_ids", ()), strict=False))
    for name, raw in zip(labels.classes, labels.class_ids, strict=True):
        if ids.get(name, raw) != raw:
            raise InputError(
                f"{path}: '{name}' has the id {ids[name]}, but {raw} in the config; take metainfo "
                "from the config that `msta3d prepare` wrote last"
            )


def _labels(name: str | None, metainfo: dict) -> label_sets.LabelSet:
    if name is None:
        if not {"classes", "class_ids"} <= set(metainfo):
            raise InputError("without a label_set, metainfo has to give classes and class_ids")
        return label_sets.LabelSet(
            tuple(metainfo["classes"]),
            tuple(metainfo["class_ids"]),
            tuple(metainfo.get("non_object_ids", ())),
            dict(metainfo.get("groups", {})),
            dict(metainfo.get("structure_ids", {})),
        )
    known = label_sets.label_set(name)
    classes = tuple(metainfo.get("classes", known.classes))
    if unknown := sorted(set(classes) - set(known.classes)):
        raise InputError(f"{name} has no class {unknown}; for your own, set label_set=None")
    if ignored := sorted(set(metainfo) - {"classes"}):
        raise InputError(f"metainfo may give {ignored} only with label_set=None")
    return label_sets.LabelSet(
        classes,
        tuple(known.class_ids[known.classes.index(c)] for c in classes),
        known.non_object_ids,
        {group: tuple(c for c in names if c in classes) for group, names in known.groups.items()},
        known.structure_ids,
    )
