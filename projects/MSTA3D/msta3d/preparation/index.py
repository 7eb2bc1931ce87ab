"""A split's info file and `seg_info`, as mmdet3d's converters write them."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from msta3d.fileio.infos import read_infos, write_infos
from msta3d.preparation.folder import Folder
from msta3d.preparation.plan import Plan
from msta3d.structures.errors import InputError
from msta3d.structures.frame import move


def entries_by_name(path: Path) -> dict[str, dict]:
    """Return an info file's entries by scene name."""
    entries = read_infos(path)["data_list"]
    return {Path(entry["lidar_points"]["lidar_path"]).stem: entry for entry in entries}


def describe_labels(
    xyz: np.ndarray, semantic: np.ndarray, instance: np.ndarray, extra: dict
) -> dict:
    """Return the points per raw class id, and each instance's raw class id and aligned box."""
    xyz = move(xyz, np.array(extra.get("axis_align_matrix", np.eye(4))))
    order = np.argsort(instance, kind="stable")
    ids, starts = np.unique(instance[order], return_index=True)
    low, high = (extreme.reduceat(xyz[order], starts) for extreme in (np.minimum, np.maximum))
    boxes = np.hstack([(low + high) / 2, high - low])[ids > 0].tolist()
    return {
        "class_points": np.column_stack(np.unique(semantic, return_counts=True)).tolist(),
        "objects": list(zip(semantic[order[starts[ids > 0]]].tolist(), boxes, strict=True)),
    }


def write_index(folder: Folder, plan: Plan, split: str, records: dict[str, dict]) -> str:
    """Index the scenes of a split, given their records by name. Returns the info file's name."""
    name = f"{plan.prefix}_infos_{split}.pkl"
    write = partial(write_infos, infos=_infos(plan, records))
    if not folder.offer(name, write):
        theirs = entries_by_name(folder.root / name)
        if theirs.keys() != records.keys():
            ours = name.replace("_infos_", "_msta3d_infos_")
            if not folder.offer(ours, write):
                raise InputError(f"{folder.root / ours} is in the way; remove it")
            plan.notes.append(f"{name} stays, but lists other scenes than are ready: see {ours}.")
            return ours
        records = {scene: records[scene] for scene in theirs}
    if plan.seg_info and split != "test":
        for title, array in _seg_info(list(records.values()), *plan.seg_info).items():
            folder.offer(f"seg_info/{split}_{title}.npy", partial(np.save, arr=array))
    return name


def _infos(plan: Plan, records: dict[str, dict]) -> dict:
    label_of = {raw: label for label, raw in enumerate(plan.boxes)}
    entries = []
    for index, (name, record) in enumerate(records.items()):
        entry = {
            "sample_idx": index,
            "lidar_points": {"num_pts_feats": 6, "lidar_path": f"{name}.bin"},
            "instances": [
                {"bbox_3d": box, "bbox_label_3d": label_of[raw]}
                for raw, box in record.get("objects", [])
                if raw in label_of
            ],
            **record["extra"],
        }
        if "objects" in record:
            entry["pts_semantic_mask_path"] = entry["pts_instance_mask_path"] = f"{name}.bin"
        entries.append(entry)
    metainfo = {
        "categories": {name: label_of[raw] for raw, name in plan.boxes.items()},
        "dataset": plan.prefix,
        "info_version": "1.1",
        **(asdict(plan.labels) if plan.states_labels else {}),
    }
    return {"metainfo": metainfo, "data_list": entries}


def _seg_info(records: list[dict], ids: Sequence[int], patch: int) -> dict[str, np.ndarray]:
    """Return how often semantic segmentation samples each scene, and its class weights."""
    sizes = np.array([record["count"] for record in records])
    repeats = np.round(sizes / sizes.sum() * (sizes.sum() // patch)).astype(int)
    counts = [dict(record.get("class_points", [])) for record in records]
    points = np.array([sum(count.get(raw, 0) for count in counts) for raw in ids])
    return {
        "resampled_scene_idxs": np.repeat(np.arange(len(records), dtype=np.int32), repeats),
        "label_weight": (1 / np.log(1.2 + points / max(points.sum(), 1))).astype(np.float32),
    }
