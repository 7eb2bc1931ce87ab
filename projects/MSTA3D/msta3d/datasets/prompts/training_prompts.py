"""Random prompts for a labelled scan, with what they pick out. Some pick out nothing."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator

from msta3d.datasets.prompts.labelled_scan import LabelledScan
from msta3d.ops.annotations import box_prompt, click_prompt, mask_prompt
from msta3d.structures.prompts import Prompt
from msta3d.synthetic.language.wording import ABSENT

# A pass answers several requests, which teaches more. Some have one, as in prediction.
MOST = dict(names=30, text=24, click=6, box=4, mask=4, like=8)
ALONE, STRAY_CLICKS = 0.15, 0.1


def draw_prompt(
    rng: Generator,
    tasks: dict[str, float],
    names: dict[int, tuple[str, ...]],
    scan: LabelledScan,
    other: LabelledScan,
) -> Prompt:
    """Return a prompt with its `targets`. It is "all" where the scan has none of the kind drawn.

    Args:
        rng: The source of randomness.
        tasks: The weight of each kind.
        names: The wordings of each raw class id.
        scan: The scan to search.
        other: The scan that "like" refers to.
    """
    weights = np.array(list(tasks.values()), float)
    kind = str(rng.choice(list(tasks), p=weights / weights.sum()))
    count, prompt = 1 if rng.random() < ALONE else MOST.get(kind, 1), None
    if kind == "names":
        prompt = _names(rng, names, scan, int(rng.integers(1, MOST[kind] + 1)))
    elif kind == "text":
        prompt = _sentences(rng, scan, count)
    elif kind != "all":
        prompt = _annotations(rng, kind, scan, other if kind == "like" else scan, count)
    return prompt or Prompt(
        targets=torch.ones(1, len(scan.sample.gt_instances_3d), dtype=torch.bool)
    )


def _names(rng: Generator, names: dict, scan: LabelledScan, count: int) -> Prompt:
    kinds = torch.tensor([scan.info["kinds"][i] for i in scan.sample.gt_instances_3d.ids.tolist()])
    weights = 1 + 2 * np.isin(list(names), kinds)
    raws = rng.choice(list(names), min(count, len(names)), False, weights / weights.sum()).tolist()
    texts = [str(rng.choice(names[raw])) for raw in raws]
    known = {name for wordings in names.values() for name in wordings}
    absent = [name for name in rng.choice(ABSENT, count // 4, False).tolist() if name not in known]
    targets = torch.tensor(raws + [-1] * len(absent))[:, None] == kinds
    # The table's last entry is void, which is "none of the classes" to the model.
    table = scan.info["seg_label_mapping"]
    labels = torch.tensor([(table[raw], -1) for raw in raws + [-1] * len(absent)])
    return Prompt("names", (*texts, *absent), targets=targets, labels=labels)


def _sentences(rng: Generator, scan: LabelledScan, count: int) -> Prompt | None:
    ids = scan.sample.gt_instances_3d.ids.tolist()
    usable = [s for s in scan.info.get("sentences", ()) if s["target"] in (None, *ids)]
    if not (chosen := [usable[row] for row in rng.permutation(len(usable))[:count]]):
        return None
    label = dict(zip(ids, scan.sample.gt_instances_3d.labels_3d.tolist(), strict=True))
    named = [(s["target"], next(iter(s["anchors"]), None)) for s in chosen]
    return Prompt(
        "text",
        tuple(s["text"] for s in chosen),
        targets=torch.tensor([[i == s["target"] for i in ids] for s in chosen], dtype=torch.bool),
        anchors=torch.tensor([[i in s["anchors"] for i in ids] for s in chosen], dtype=torch.bool),
        labels=torch.tensor([[label.get(i, -1) for i in pair] for pair in named]),
    )


def _annotations(
    rng: Generator, kind: str, scan: LabelledScan, marked: LabelledScan, count: int
) -> Prompt | None:
    objects, (xyz, superpoints) = marked.sample.gt_instances_3d, marked.points
    rows = rng.permutation(np.flatnonzero(objects.superpoint_masks.any(1)))[:count]
    if not len(rows):
        return None
    masks = objects.superpoint_masks[rows].index_select(1, superpoints)
    targets = objects.tracks[rows, None] == scan.sample.gt_instances_3d.tracks
    if kind == "click":
        masks[rng.random(len(rows)) < STRAY_CLICKS] = True
        points = torch.tensor([rng.choice(np.flatnonzero(mask)) for mask in masks])
        prompt = click_prompt(xyz, superpoints, points)
        targets = objects.superpoint_masks[:, superpoints[points]].T
    elif kind == "box":  # People draw boxes a little loose.
        low, high = objects.corners[rows].chunk(2, 1)
        slack = torch.from_numpy(rng.exponential(0.04, (2, *low.shape))).float() * (
            high - low + 0.3
        )
        prompt = box_prompt(xyz, superpoints, torch.cat([low - slack[0], high + slack[1]], 1))
    else:
        prompt = mask_prompt(xyz, superpoints, masks, kind)
    return replace(prompt, targets=targets)
