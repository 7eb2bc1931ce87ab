"""Answering the tasks of a test room, as `msta3d find` and `msta3d track` would."""

from collections.abc import Sequence

import numpy as np
import torch
from mmengine.structures import InstanceData

from msta3d.models.msta3d.post_processing import TopKPostProcessor
from msta3d.models.prompted.mask_traits import MaskTraits
from msta3d.models.prompted.prompt_head import PromptHead
from msta3d.ops.objects import scoring
from msta3d.structures.frame import Frame, move
from msta3d.structures.prompts import EncodedScan, Prompt
from msta3d.tracking.follower import Follower
from msta3d.tracking.visit import Visit


@torch.no_grad()
def answer_tasks(room: Sequence[dict]) -> list[dict]:
    """Return the answers on each of a room's samples, which `PromptHead.predict` has seen."""
    head, tasks, device = room[0]["prompt_head"], room[0]["tasks"], room[0]["encoded"].xyz.device
    results = [_answer_scan(head, sample["encoded"], sample) for sample in room]
    if len(room) == 1:
        return results
    everything, earlier = Follower(head, Prompt("names", tuple(tasks["names"].values()))), None
    followers = [Follower(head, prompt.to(device)) for prompt in tasks["follow"]]
    for sample, answers in zip(room, results, strict=True):
        scan = sample["encoded"]
        visit = Visit(head, scan, Frame().shifted(sample.get("center", 0)), earlier)
        last, earlier = earlier, earlier if visit.placement is None else visit
        tracked, _ = everything.update(visit)
        tracked.labels_3d = tracked.labels_3d.new_tensor(list(tasks["names"]))[tracked.labels_3d]
        unprompted = scoring(visit.objects, head.score_thr["all"])
        answers.update(
            tracked=_described(tracked, scan, visit.placement),
            changes=None if visit.placement is None else _changed_points(visit, last),
            objects=_described(unprompted, scan, visit.placement),
            follow=[_described(f.update(visit)[0], scan, visit.placement) for f in followers],
        )
    return results


def _answer_scan(head: PromptHead, scan: EncodedScan, sample: dict) -> dict:
    model, tasks = head.model, sample["tasks"]
    last = model.decoder(scan.pooled, last_only=True)[-1].scene(0, len(scan.sizes))
    # The baseline gives every class, even where the model's own post-processor withholds names.
    last = head.post_processor.trimmed(last)
    plain = TopKPostProcessor.__call__(head.post_processor, last, scan.superpoints)
    sentences = (head.answer(scan, Prompt("text", (text,))) for text in tasks["sentences"])
    return dict(
        plain=model.add_boxes(plain, scan.xyz, sample),
        names=head.find_classes(scan, sample, tasks["names"], one=False),
        subset=head.find_classes(scan, sample, tasks["subset"], one=True),
        sentences=[_described(objects, scan) for objects in sentences],
        score_thr=head.score_thr,
    )


def _changed_points(visit: Visit, earlier: Visit | None) -> list[tuple]:
    """Return each change's kind, and its points in the earlier scan and in this, each (N,) bool."""
    return [
        (change.kind, np.isin(earlier.cells, change.before), np.isin(visit.cells, change.after))
        for change in visit.changes
        if earlier
    ]


def _described(
    objects: InstanceData, scan: EncodedScan, placement: np.ndarray | None = None
) -> InstanceData:
    """Add `corners` in the scan, and for the baselines `feats` and `centres` in the first scan."""
    traits = MaskTraits.of(scan, objects.masks.members.float())
    centres = traits.centres.cpu().numpy()
    objects.centres = torch.from_numpy(centres if placement is None else move(centres, placement))
    objects.corners, objects.feats = traits.boxes, traits.feats
    return objects.to("cpu")
