from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from mmdet3d.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from msta3d.evaluation import samples
from msta3d.evaluation.average_precision import average_precision
from msta3d.evaluation.box_precision import SceneBoxes, box_precision
from msta3d.evaluation.overlaps import count_overlaps
from msta3d.evaluation.prompts import referring, tracking
from msta3d.evaluation.prompts.matches import MODEL, box_ious, mask_ious
from msta3d.evaluation.prompts.table import task_table
from msta3d.evaluation.prompts.tasks import answer_tasks
from msta3d.evaluation.report import mean_of_defined
from msta3d.structures.errors import InputError

PLAIN = "no prompt"


@METRICS.register_module()
class PromptMetric(BaseMetric):
    """UNINEXT's ten tasks on the rooms of a `PromptDataset`, each beside its baselines.

    Returns keys `TASK/measure` for the model, `TASK/measure/baseline`, and `TASK/measure/count`.
    Tasks for which the rooms have no sentences or no rescans are left out.
    """

    default_prefix = ""  # None would log a warning.

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Put each room's tasks to the head, and keep the scores by task, measure and method."""
        if not all("prompt_head" in sample for sample in data_samples):
            raise InputError("PromptMetric needs a model with a PromptHead, and a PromptDataset")
        starts = [index for index, sample in enumerate(data_samples) if not sample["visit"]]
        for start, end in zip(starts, [*starts[1:], len(data_samples)], strict=True):
            room = defaultdict(list)
            for task, measure, method, value in self._score_room(data_samples[start:end]):
                room[task, measure, method].append(value)
            self.results.append(dict(room))

    def _score_room(self, room: Sequence[dict]) -> Iterator[tuple[str, str, str, Any]]:
        answers = answer_tasks(room)
        truths = [dict(samples.truth(sample, "prompts")) for sample in room]
        for sample, answer, truth in zip(room, answers, truths, strict=True):
            yield from self._score_names(sample, answer, truth)
            yield from referring.score_sentences(answer, truth)
        if len(room) == 1:
            return
        yield from referring.score_following(answers, truths)
        scans = [answer["tracked"] for answer in answers]
        boxes, masks = (list(map(ious, scans, truths)) for ious in (box_ious, mask_ious))
        for method, ids in tracking.linkings(scans).items():
            yield "VIS", "masks", method, tracking.room_overlaps(scans, ids, truths)
            for task, ious, least in (("MOT", boxes, 0.25), ("MOTS", masks, 0.5)):
                hits, total, again = tracking.identity(ids, ious, truths, least)
                yield from ((task, "IDF1", method, index < hits) for index in range(total))
                for group, kept in again:
                    yield task, "id switches", method, not kept
                    yield task, f"id kept, {group}", method, kept
        for answer in answers[1:]:
            yield "MOTS", "scans aligned", MODEL, answer["changes"] is not None
        for measure, value in tracking.score_changes(answers, truths):
            yield "MOTS", measure, MODEL, value

    def _score_names(self, sample: dict, answer: dict, truth: dict) -> Iterator[tuple]:
        semantic, instance = samples.true_instances(sample, len(self.dataset_meta["classes"]))
        semantic = np.where(np.isin(semantic, truth["named"]), semantic, -1)
        true_labels = samples.truth(sample, "gt_labels_3d")
        named = np.isin(true_labels, truth["named"])
        true_boxes = samples.truth(sample, "gt_bboxes_3d").tensor.numpy()[named]
        for method, key in ((MODEL, "names"), (PLAIN, "plain")):
            found = answer[key].to("cpu")
            labels, scores = found.labels_3d, found.scores_3d.float()
            overlaps = count_overlaps(found.masks, labels, scores, semantic, instance)
            arrays = found.bboxes_3d.tensor.numpy(), labels.numpy(), scores.numpy()
            yield "segmentation", "masks", method, overlaps
            yield "detection", "boxes", method, SceneBoxes(*arrays, true_boxes, true_labels[named])
        # The control: of the objects that a few names find, the share that has one of them.
        subset = answer["subset"].to("cpu")
        ious = mask_ious(subset, truth)[subset.scores_3d.numpy() >= answer["score_thr"]["names"]]
        for column in np.nonzero(ious > 0.5)[1]:
            asked = truth["labels"][column] in truth["subset"]
            yield "segmentation", "of a class asked for, in a subset", MODEL, asked

    def compute_metrics(self, results: list[dict]) -> dict[str, float]:
        """Log the table and return its values: shares from 0 to 1, and numbers of id switches."""
        pooled: dict = defaultdict(list)
        num_classes = len(self.dataset_meta["classes"])
        for room in results:
            for key, values in room.items():
                pooled[key] += values
        metrics = {}
        for (task, measure, method), values in pooled.items():
            if measure == "masks":
                means = mean_of_defined(average_precision(values, num_classes))
                scores = dict(zip(("AP", "AP50", "AP25"), means, strict=True))
            elif measure == "boxes":
                means = mean_of_defined(box_precision(values, num_classes, (0.25, 0.5))[..., 0])
                scores = dict(zip(("AP25", "AP50"), means, strict=True))
            else:
                scores = {measure: np.sum(values) if measure == "id switches" else np.mean(values)}
            for name, score in scores.items():
                metrics[f"{task}/{name}" + f"/{method}" * (method != MODEL)] = float(score)
                if method == MODEL:
                    metrics[f"{task}/{name}/count"] = len(values)
        print_log(f"Tasks\n{task_table({MODEL: metrics})}", logger="current")
        return metrics
