"""From scored masks to the objects that answer a prompt."""

from mmengine.structures import InstanceData
from torch import Tensor

from msta3d.structures.decoder_io import DecoderOutput
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.prompts import EncodedScan, Prompt

MIN_IOU = 0.5  # Queries whose masks agree so well with the best one vote with it.
MAJORITY = 0.6
# The share of a superpoint that has to be marked. On real scans, the superpoints inside a box
# make a better mask than any query's, so there the query gives only score, class and embedding.
INSIDE = dict(box=0.9, mask=0.6)
MIN_COVER = 0.3  # A query that covers less of a box's content says less about it.
BACKGROUND = 0.9  # A click on what the seeder takes for no object so surely has no answer.


def best_object(
    scan: EncodedScan, prompt: Prompt, scene: DecoderOutput, scores: Tensor
) -> InstanceData:
    """Return the best of Q masks as `masks`, `scores_3d` and `queries`; none if it is empty.

    Args:
        scan: The scan that was searched.
        prompt: One request. A click lies in its answer.
        scene: The prediction under it.
        scores: How well each query answers, (Q,).
    """
    members = scene.mask_logits > 0
    scores = scores * members.any(1)
    if prompt.marks is not None and prompt.kind in INSIDE:
        mask = prompt.marks[0] >= INSIDE[prompt.kind] * prompt.marks.max()
        cover = (members & mask).float() @ scan.sizes / scan.sizes[mask].sum()
        scores = scores * (cover / MIN_COVER).clamp(max=1)
        best = scores.argmax()[None]
    else:
        best = scores.argmax()[None]
        shared, sizes = (members & members[best]).float() @ scan.sizes, members.float() @ scan.sizes
        votes = scores**2 * (shared >= MIN_IOU * (sizes + sizes[best] - shared))
        mask = votes @ scene.mask_logits.sigmoid() > MAJORITY * votes.sum()
    if prompt.marks is not None and prompt.kind == "click":
        clicked = prompt.marks[0].argmax()
        mask[clicked] = True
        if scene.seeds is not None and scene.seeds.cls_logits is not None:
            scores = scores * (scene.seeds.cls_logits[clicked].softmax(0)[-1] < BACKGROUND)
    masks = SuperpointMasks(mask[None], scan.superpoints)
    return InstanceData(masks=masks, scores_3d=scores[best], queries=best)[: int(mask.any())]
