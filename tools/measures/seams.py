"""What a model loses when rooms are joined into a floor, which it takes in tiles."""

from dataclasses import asdict, replace

import numpy as np
import torch
from mmengine.logging import MMLogger

from harness.generated import join_rooms, squared, unseen_room
from harness.scans import SCANNET
from harness.tables import markdown
from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.evaluation.overlap_instance_seg_metric import OverlapInstanceSegMetric
from msta3d.structures.scan import Scan


def ap50(inferencer: MSTA3DInferencer, scans: list[Scan]) -> float:
    """Score all of the model's masks, as `mim test` does: in one pass."""
    metric = OverlapInstanceSegMetric()
    metric.dataset_meta = asdict(SCANNET)
    table = np.full(41, len(SCANNET.classes))
    table[list(SCANNET.class_ids)] = np.arange(len(SCANNET.classes))
    last = len(SCANNET.classes) - 1  # "otherfurniture" takes every other name.
    places = {name: place for place, name in enumerate(SCANNET.classes)}
    labels = torch.tensor([places.get(name, last) for name in inferencer.classes])
    for index, item in enumerate(inferencer.preprocess(scans, unit="m", up="z")):
        with torch.no_grad():
            (sample,) = inferencer.model.test_step(inferencer.collate_fn([item.packed]))
        sample, truth, used = sample.to_dict(), item.points.scan.fields, item.superpoints[:, 0] >= 0
        found = sample["pred_instances_3d"]
        found["labels_3d"] = labels[found["labels_3d"].cpu()]
        superpoints = torch.from_numpy(item.superpoints[used, 0]).long()
        found["masks"] = replace(found["masks"], superpoints=superpoints)
        sample["lidar_path"] = f"{index}.bin"
        sample["eval_ann_info"] = dict(
            pts_semantic_mask=table[truth["semantic"][used]],
            pts_instance_mask=truth["instance"][used],
        )
        metric.process({}, [sample])
    return metric.compute_metrics(metric.results)["AP50"]


def main(checkpoint: str, rooms: int) -> None:
    MMLogger.get_instance("seams", log_level="ERROR")
    inferencer = MSTA3DInferencer(weights=checkpoint)
    scans = [squared(unseen_room(number)) for number in range(rooms)]
    ways = {"one by one": scans, "as one floor": [join_rooms(scans)]}
    print(markdown([dict(Rooms=way, AP50=ap50(inferencer, ways[way])) for way in ways]))
