"""Answering the tasks of a test room, as `msta3d find` and `msta3d track` would."""

from typing import Any

import numpy as np
import torch
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData

from msta3d.models.msta3d import TopKPostProcessor
from msta3d.models.prompted.mask_traits import MaskTraits
from msta3d.ops.objects import scoring
from msta3d.structures.frame import Frame, move
from msta3d.structures.prompts import EncodedScan, Prompt
from msta3d.tracking.follower import Follower, Visit


def answer_tasks(model: Any, scans: list[EncodedScan], samples: list[Det3DDataSample]) -> None:
    """Give each of one room's samples `answers` for `PromptMetric`, and `pred_instances_3d`."""
    tasks, earlier = samples[0].tasks, None
    everything = Follower(model, Prompt("names", tuple(tasks["names"].values())))
    followers = [Follower(model, prompt.to(scans[0].xyz.device)) for prompt in tasks["follow"]]
    for scan, sample in zip(scans, samples, strict=True):
        sample.answers = answers = _answer_scan(model, scan, sample)
        sample.pred_instances_3d = answers["names"]
        if len(scans) == 1:
            continue
        visit = Visit(scan, Frame().shifted(sample.get("center", 0)), earlier)
        earlier = earlier if visit.placement is None else visit
        tracked, changes = everything.update(visit)
        unprompted = scoring(model.answer(scan, Prompt()), model.score_thr["all"])
        answers.update(
            tracked=_described(_relabelled(tracked, tasks["names"]), scan, visit.placement),
            changes=changes,
            objects=_described(unprompted, scan, visit.placement),
            follow=[_described(f.update(visit)[0], scan, visit.placement) for f in followers],
        )


def _answer_scan(model: Any, scan: EncodedScan, sample: Det3DDataSample) -> dict:
    tasks = sample.tasks
    last = model.decoder(scan.pooled, last_only=True)[-1].scene(0, len(scan.sizes))
    # The baseline gives every class, even where the model's own post-processor withholds names.
    last = model.post_processor.trimmed(last)
    plain = TopKPostProcessor.__call__(model.post_processor, last, scan.superpoints)
    model.add_boxes(plain, scan.xyz, sample)
    answers: dict = dict(plain=plain, score_thr=model.score_thr, sentences=[])
    for key in ("names", "subset"):
        objects = model.answer(scan, Prompt("names", tuple(tasks[key].values())), key == "subset")
        answers[key] = model.add_boxes(_relabelled(objects, tasks[key]), scan.xyz, sample)
    for text in tasks["sentences"]:
        answers["sentences"].append(_described(model.answer(scan, Prompt("text", (text,))), scan))
    return answers


def _relabelled(objects: InstanceData, names: dict[int, str]) -> InstanceData:
    objects.labels_3d = objects.labels_3d.new_tensor(list(names))[objects.labels_3d]
    return objects


def _described(
    objects: InstanceData, scan: EncodedScan, placement: np.ndarray | None = None
) -> InstanceData:
    """Add `corners` in the scan, and for the baselines `feats` and `centres` in the first scan."""
    traits = MaskTraits.of(scan, objects.masks.members.float())
    centres = traits.centres.cpu().numpy()
    objects.centres = torch.from_numpy(centres if placement is None else move(centres, placement))
    objects.corners, objects.feats = traits.boxes, traits.feats
    return objects.to("cpu")
