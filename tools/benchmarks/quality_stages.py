"""What the quick ways cost in accuracy. The figures stand in the table's last column."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from baselines.segment import usual_superpoints

from benchmarks.harness import Case, Comparison, Side
from benchmarks.scenes import join_rooms, labelled_scan, squared, unseen_room
from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.evaluation import OverlapInstanceSegMetric
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.label_sets import label_set
from msta3d.structures.scan import Scan

LAST_TUNING_ROOM = 5
WALL_FLOOR_CEILING = (1, 2, 22)
ROOMS = 49
METHODS: dict[str, Callable] = {
    "usual": lambda scan: usual_superpoints(scan.xyz),
    "ours, fine": lambda scan: compute_superpoints(scan.xyz, scan.rgb)[:, 0],
    "ours, fine, without colour": lambda scan: compute_superpoints(scan.xyz)[:, 0],
    "ours, coarse": lambda scan: compute_superpoints(scan.xyz, scan.rgb)[:, 1],
}


def scannet_scans(folder: Path) -> dict[str, list[Path]]:
    """Return the sceneNNNN_NN.npz files under a folder: of rooms that we tuned on, and others."""
    paths = sorted(folder.rglob("scene[0-9][0-9][0-9][0-9]_[0-9][0-9].npz"))
    tuning = [path for path in paths if int(path.name[5:9]) <= LAST_TUNING_ROOM]
    return {"tuning": tuning, "held out": [path for path in paths if path not in tuning]}


def _ceiling_ious(superpoints: np.ndarray, semantic: np.ndarray, instance: np.ndarray) -> list:
    """Return the IoU of each object of 100 points or more, if superpoints take their majority."""
    table = np.zeros((superpoints.max() + 1, instance.max() + 1))
    np.add.at(table, (superpoints, instance), 1)
    sizes = table.sum(0)
    shared = np.bincount(table.argmax(1), table.max(1), len(sizes))
    taken = np.bincount(table.argmax(1), table.sum(1), len(sizes))
    objects = np.unique(instance[(instance > 0) & ~np.isin(semantic, WALL_FLOOR_CEILING)])
    objects = objects[sizes[objects] >= 100]
    return list(shared[objects] / (sizes + taken - shared)[objects])


def _ceiling(method: str, paths: list[Path], case: Case) -> Callable:
    def work() -> dict:
        counts, ious = [], []
        for scan in map(labelled_scan, paths):
            found = METHODS[method](scan)
            counts.append(found.max() + 1)
            ious += _ceiling_ious(found, **scan.fields)
        return dict(superpoints=round(np.mean(counts)), ceiling=np.mean(ious))

    return work


def ceilings(case: Case) -> Iterator[Comparison]:
    """The best IoU that superpoints allow, on the ScanNet scans in DATA."""
    splits = scannet_scans(case.data) if case.data else {}
    for split, paths in (splits | {"all": [p for ps in splits.values() for p in ps]}).items():
        if paths:
            sides = [Side(name, partial(_ceiling, name, paths), dict) for name in METHODS]
            work = f"Superpoint ceiling, {len(paths)} scans, {split}"
            yield Comparison(work, sides, warm_up=False, repeats=0)


def _ap50(inferencer: MSTA3DInferencer, scans: list[Scan]) -> dict:
    """Score all of the model's masks, as `mim test` does."""
    labels, metric = label_set("scannet"), OverlapInstanceSegMetric()
    metric.dataset_meta = asdict(labels)
    table = np.full(41, len(labels.classes))
    table[list(labels.class_ids)] = np.arange(len(labels.classes))
    for index, item in enumerate(inferencer.preprocess(scans, unit="m", up="z")):
        with torch.no_grad():
            (sample,) = inferencer.model.test_step(inferencer.collate_fn([item.packed]))
        sample, truth, used = sample.to_dict(), item.scan.fields, item.superpoints[:, 0] >= 0
        masks = sample["pred_instances_3d"]["masks"]
        superpoints = torch.from_numpy(item.superpoints[used, 0]).long()
        sample["pred_instances_3d"]["masks"] = replace(masks, superpoints=superpoints)
        sample["lidar_path"] = f"{index}.bin"
        sample["eval_ann_info"] = dict(
            pts_semantic_mask=table[truth["semantic"][used]],
            pts_instance_mask=truth["instance"][used],
        )
        metric.process({}, [sample])
    return dict(AP50=metric.compute_metrics(metric.results)["AP50"])


def _rooms(joined: bool, case: Case) -> Callable:
    rooms = [squared(unseen_room(number)) for number in range(ROOMS)]
    inferencer = MSTA3DInferencer(weights=case.checkpoint, device=case.device)
    return partial(_ap50, inferencer, [join_rooms(rooms)] if joined else rooms)


def seams(case: Case) -> Iterator[Comparison]:
    """AP50 of --checkpoint on generated rooms, one by one and joined into a floor."""
    if case.checkpoint:
        names = {"one by one": False, "as one floor": True}
        sides = [Side(name, partial(_rooms, joined), dict) for name, joined in names.items()]
        yield Comparison(f"Seams, {ROOMS} generated rooms", sides, warm_up=False, repeats=0)
