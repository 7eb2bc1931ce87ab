"""What Q masks and K requests have to do with each other, as values (Q, K, F) for retrieval."""

import torch
import torch.nn.functional as F
from torch import Tensor

from msta3d.models.msta3d.criterion import box_iou
from msta3d.models.prompted.mask_traits import LOOK_DIMS, MaskTraits
from msta3d.ops.distances import pairwise_distances
from msta3d.structures.prompts import EncodedScan, Prompt

WIDTHS = dict(text=14, click=5, box=5, mask=5, like=LOOK_DIMS + 1)


def with_marks(scan: EncodedScan, prompt: Prompt, traits: MaskTraits, logits: Tensor) -> Tensor:
    """Return how masks, given by their logits (Q, S), cover what is marked on their own scan."""
    assert prompt.marks is not None and prompt.boxes is not None
    probs, marked = logits.detach().sigmoid(), prompt.marks * scan.sizes
    shared, size, wanted = probs @ marked.T, (probs @ scan.sizes)[:, None] + 1, marked.sum(1)
    offsets = traits.centres[:, None] - prompt.boxes.view(-1, 2, 3).mean(1)
    values = [shared / wanted, shared / size, shared / (size + wanted - shared)]
    values += [box_iou(traits.boxes[:, None], prompt.boxes), (-offsets.norm(dim=2)).exp()]
    return 4 * torch.stack(values, 2)


def with_reference(prompt: Prompt, traits: MaskTraits) -> Tensor:
    """Return how masks differ from the objects that are marked on another scan."""
    assert prompt.marks is not None and prompt.reference is not None
    wanted = MaskTraits.of(prompt.reference, prompt.marks - 0.5)
    cosines = F.normalize(traits.feats, dim=1) @ F.normalize(wanted.feats, dim=1).T
    return 3 * torch.cat(
        [(traits.look[:, None] - wanted.look).abs(), 3 - 3 * cosines[..., None]], 2
    )


def with_anchors(traits: MaskTraits, anchors: Tensor, rivals: Tensor) -> Tensor:
    """Return where masks lie from each sentence's landmark, and how they rank among their kind.

    Args:
        traits: The masks.
        anchors: How likely each mask is the landmark, (Q, K). Columns sum to 1.
        rivals: How likely each is of the kind that is asked for, (Q, K), likewise.
    """
    centres, (low, high) = traits.centres, traits.boxes.chunk(2, 1)
    gaps = (low[:, None] - high).maximum(low - high[:, None]).clamp(min=0).norm(dim=2)
    over = ((centres[:, None, :2] > low[:, :2]) & (centres[:, None, :2] < high[:, :2])).all(2)
    rests = 4 * over * (-4 * (low[:, None, 2] - high[:, 2]).abs()).exp()
    distances = pairwise_distances(centres[None], centres[None])[0]
    pairs = [distances, 2 * (-2 * gaps).exp(), rests, rests.T, centres[:, None, 2] - centres[:, 2]]
    values = [pair @ anchors for pair in pairs]
    for value in (values[0], traits.look[:, :3].sum(1, keepdim=True), 2 * high[:, 2:]):
        values.append(2 * torch.tanh(value - (value * rivals).sum(0)))
    colours = traits.look[:, 6:12]
    return torch.cat([torch.stack(values, 2), colours[:, None] - rivals.T @ colours], 2)
