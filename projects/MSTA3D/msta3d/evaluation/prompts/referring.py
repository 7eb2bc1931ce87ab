"""Scores for one object that is asked for. Each comes as (task, measure, method, value)."""

from collections.abc import Iterator

import numpy as np

from msta3d.evaluation.prompts.matches import (
    MIN_POINTS,
    MODEL,
    box_ious,
    closeness,
    group,
    mask_ious,
)

RANDOM, SWAPPED = "random of the class", "swapped sentence"


def score_sentences(answers: dict, truth: dict) -> Iterator[tuple[str, str, str, float]]:
    """Score one scan's sentences by their best objects, and apart from that the threshold."""
    found, sentences, kinds = answers["sentences"], truth["sentences"], truth["kinds"]
    # An empty answer gets a row of zeros.
    masks, boxes = ([ious(o, truth).sum(0) for o in found] for ious in (mask_ious, box_ious))
    for index, (objects, sentence) in enumerate(zip(found, sentences, strict=True)):
        target, kind = sentence["target"], sentence["kind"]
        answered = bool((objects.scores_3d >= answers["score_thr"]["text"]).any())
        if target is None:
            yield "RES", "says nothing, where nothing fits", MODEL, not answered
            continue
        yield "RES", "answers, where something fits", MODEL, answered
        chance = 1 / (kinds == kinds[target]).sum()
        for task, iou in (("REC", boxes[index][target]), ("RES", masks[index][target])):
            values = {"Acc@0.25": iou >= 0.25, "Acc@0.5": iou >= 0.5}
            values |= {"mIoU": iou} if task == "RES" else {}
            for measure, value in values.items():
                for name in (measure, f"{measure}, {kind}"):
                    yield task, name, MODEL, value
                    yield task, name, RANDOM, chance
        # The control: what the sentences about other objects of its class find of this one.
        others = [
            masks[row][target] >= 0.5
            for row, other in enumerate(sentences)
            if other["target"] not in (None, target) and kinds[other["target"]] == kinds[target]
        ]
        if others:
            for name in ("Acc@0.5", f"Acc@0.5, {kind}"):
                yield "RES", name, SWAPPED, float(np.mean(others))


def score_following(
    answers: list[dict], truths: list[dict]
) -> Iterator[tuple[str, str, str, float]]:
    """Score the objects of a room's first scan in each later one.

    The baselines start from the model's first answer, and take the most alike of all objects.
    """
    for index, (task, track) in enumerate(truths[0]["follow"]):
        first = answers[0]["follow"][index]
        for visit, (answer, truth) in enumerate(zip(answers, truths, strict=True)):
            column = np.flatnonzero(truth["tracks"] == track)
            if not visit or 0 < truth["sizes"][column].sum() < MIN_POINTS:
                continue
            picks, objects = {MODEL: answer["follow"][index]}, answer["objects"]
            for method, alike in closeness(first, objects).items():
                picks[method] = objects[int(alike.argmax())] if alike.size else objects[:0]
            for method, pick in picks.items():
                if task == "VOS":
                    case = (
                        "says present, where it is" if len(column) else "says absent, where it is"
                    )
                    yield task, case, method, len(pick) == len(column)
                if len(column):
                    iou = (box_ious if task == "SOT" else mask_ious)(pick, truth)[:, column].sum()
                    name, value = ("IoU > 0.25", iou > 0.25) if task == "SOT" else ("mIoU", iou)
                    yield task, name, method, value
                    yield task, f"{name}, {group(track, truths[1 : visit + 1])}", method, value
