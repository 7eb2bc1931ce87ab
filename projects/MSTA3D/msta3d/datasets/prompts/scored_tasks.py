"""What a test asks about a room, and the right answers."""

import numpy as np
import torch
from numpy.random import Generator

from msta3d.datasets.prompts.labelled_scan import LabelledScan
from msta3d.fileio.rescans import LISTS
from msta3d.kernels.pooling import group_bounds
from msta3d.ops.annotations import box_prompt, click_prompt, mask_prompt
from msta3d.structures.errors import InputError
from msta3d.structures.prompts import Prompt

MIN_POINTS = 100
# Followed objects in a room: of those that change, of the others, and by sentence.
CHANGED, UNCHANGED, DESCRIBED = 4, 2, 4


def add_tasks(
    scans: list[LabelledScan], classes: tuple[str, ...], names: dict[int, str], rng: Generator
) -> None:
    """Give each of a room's samples its `tasks`, and `eval_ann_info["prompts"]`.

    Args:
        scans: The room's scans, in order.
        classes: The names of all classes.
        names: Those that can be asked for, by label.
        rng: Chooses the subset of names, the objects to follow and the clicks.
    """
    truths = [_truth(scan) for scan in scans]
    follow = _followed(scans[0], truths, rng) if len(scans) > 1 else []
    for scan, truth in zip(scans, truths, strict=True):
        subset = rng.permutation(list(names))[: max(1, len(names) // 4)].tolist()
        truth.update(named=list(names), subset=subset, follow=[(t, i) for t, i, _ in follow])
        scan.sample.eval_ann_info["prompts"] = truth
        scan.sample.tasks = dict(
            classes=classes,
            names=names,
            subset={label: names[label] for label in subset},
            sentences=[sentence["text"] for sentence in truth["sentences"]],
            follow=[prompt for *_, prompt in follow],
        )


def _truth(scan: LabelledScan) -> dict:
    """Describe all T objects of a scan, of any class: `owner` (N,) is T where there is none."""
    info, labels = scan.info, scan.sample.eval_ann_info
    ids, first, owner = np.unique(labels["pts_instance_mask"], True, True)
    described = {sentence["target"] for sentence in info.get("sentences", ())} - {None}
    if missing := sorted(described - set(ids.tolist())):
        raise InputError(
            f"{info['lidar_path']}: a sentence points at the object {missing[0] - 1}, which the "
            "scan does not have"
        )
    real = (labels["pts_object_mask"][first] >= 0) | np.isin(ids, list(described))
    owner = np.where(real, real.cumsum() - 1, real.sum())[owner]
    ids, first = ids[real], first[real]
    rows = {value: row for row, value in enumerate(ids.tolist())}
    return dict(
        owner=owner,
        sizes=np.bincount(owner, minlength=len(ids) + 1)[:-1],
        boxes=group_bounds(scan.points[0].contiguous(), torch.from_numpy(owner), len(ids) + 1)[:-1],
        labels=labels["pts_semantic_mask"][first],
        kinds=np.array([info["kinds"][value] for value in rows]),
        tracks=scan.lasting(ids),
        sentences=[dict(s, target=rows.get(s["target"])) for s in info.get("sentences", ())],
        **{key: info["rescan"].get(key, []) for key in LISTS},
    )


def _followed(scan: LabelledScan, truths: list[dict], rng: Generator) -> list[tuple]:
    """Choose objects of the first scan. Returns each one's task, lasting id and prompt."""
    first, tracks = truths[0], truths[0]["tracks"].tolist()
    changed = {i for t in truths[1:] for i in (*t["moved"], *(set(tracks) - set(t["tracks"])))}
    rows = rng.permutation(np.flatnonzero(first["sizes"] >= MIN_POINTS)).tolist()
    chosen = [row for row in rows if tracks[row] in changed][:CHANGED]
    chosen += [row for row in rows if tracks[row] not in changed][:UNCHANGED]
    follow = []
    for row in chosen:
        mask = torch.from_numpy(first["owner"] == row)
        if rng.random() < 0.5:
            prompt = click_prompt(*scan.points, torch.tensor([rng.choice(np.flatnonzero(mask))]))
        else:
            prompt = mask_prompt(*scan.points, mask[None])
        follow.append(("VOS", tracks[row], prompt))
        follow.append(("SOT", tracks[row], box_prompt(*scan.points, first["boxes"][row, None])))
    described = {s["target"]: s["text"] for s in first["sentences"] if s["target"] is not None}
    for row in sorted(described, key=lambda row: tracks[row] not in changed)[:DESCRIBED]:
        follow.append(("R-VOS", tracks[row], Prompt("text", (described[row],))))
    return follow
