"""Segmenting files and arrays from Python."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.infer import BaseInferencer
from mmengine.structures import InstanceData
from rich.console import Console
from rich.progress import track
from scipy.sparse import csr_matrix

from msta3d.apis.item import Item
from msta3d.apis.load_model import load_model
from msta3d.apis.passes import SCALES, merge_passes, merged_result, run_passes
from msta3d.apis.scans import given_paths, list_inputs, open_scan
from msta3d.apis.second_look import SecondLook
from msta3d.export.export import Export
from msta3d.export.formats import OPTIONAL
from msta3d.export.result_folder import ResultFolder, run_in
from msta3d.geometry.conditioning import FAR
from msta3d.geometry.levelling import levelled
from msta3d.models.msta3d.rims import redraw_rims
from msta3d.ops.boxes import depth_boxes, turned_boxes
from msta3d.ops.objects import SCORE_THR
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_passes
from msta3d.structures.segmentation import Segmentation
from msta3d.structures.sparse_masks import SparseMasks

OutDir = str | os.PathLike | ResultFolder | None


class MSTA3DInferencer(BaseInferencer):
    """Finds the objects in scans, with the test pipeline that `mim test` runs.

    Args:
        model: A config, its path or a shipped name. By default, the one in the checkpoint,
            which is read as data and runs no code.
        weights: The checkpoint. By default the starter, which the package holds.
        device: By default a CUDA device if there is one.
        show_progress: Whether to show a progress bar.
        thorough: Whether to look at each scan at more scales, and in pictures.
        segmenter: The SAM 2 model for those, by name or folder.
    """

    preprocess_kwargs = {"columns", "unit", "up"}
    forward_kwargs = {"score_thr", "masks", "photos", "passes"}
    visualize_kwargs = {"out_dir", *OPTIONAL}

    def __init__(
        self,
        model: str | os.PathLike | Config | dict | None = None,
        weights: str | os.PathLike | None = None,
        device: str | None = None,
        show_progress: bool = False,
        thorough: bool = False,
        segmenter: str | os.PathLike | None = None,
    ) -> None:
        # The base class would unpickle the checkpoint and execute the config text in it.
        if weights is None and model is not None:
            raise InputError("a config needs its checkpoint: give weights=... or --checkpoint")
        if segmenter and not thorough:
            raise InputError("--segmenter goes with --thorough")
        self.model = load_model(weights, model, device)
        self.second_look = SecondLook(self.model, segmenter) if thorough else None
        self.pipeline, self.collate_fn = self._init_pipeline(None), pseudo_collate
        self.classes = self.model.dataset_meta["classes"]
        self.scope, self.show_progress = "mmdet3d", show_progress

    def __call__(
        self, inputs: Any, return_datasamples: bool = False, batch_size: int = 1, **kwargs: Any
    ) -> dict:
        """Segment scans, one after the other.

        Args:
            inputs: A file, a folder, a `Scan`, an array (N, 3 + C), a dict with one of these as
                `points`, arrays by name, or an object of Open3D or trimesh; or a list of such.
            return_datasamples: Return mmdet3d's data samples instead of `Segmentation`s.
            batch_size: Unused: a scan's result never depends on other scans.
            **kwargs: The options of `msta3d segment`, such as `unit`, `score_thr` or `png`, and
                `out_dir` for `--out`. Without that, nothing is written.

        Returns:
            `predictions`, with a result for each scan in order; `visualization`, with the list of
            files that were written for each; and `inventory`, the path of that file or None.

        Raises:
            InputError: At the first unusable scan, which the message names.
        """
        reading, finding, writing, _ = self._dispatch_kwargs(**kwargs)
        paths, inputs = given_paths(inputs), list_inputs(inputs)
        check_photos(finding.get("photos"), bool(self.second_look), len(inputs))
        if folder := result_folder(writing.pop("out_dir", None), writing):
            folder.spare(given for given in inputs if isinstance(given, Path))
        finding["masks"] = finding.get("masks", False) or return_datasamples
        results, files = [], []
        items = self.preprocess(inputs, **reading)
        bar: dict = dict(console=Console(stderr=True), disable=not self.show_progress)
        with run_in(folder, *paths) as inventory:
            for item in track(items, "Segmenting", len(inputs), **bar):
                results.append(self.forward(item, **finding))
                files += self.visualize([item], results[-1:], folder, **writing)
        return self.postprocess(results, files, return_datasamples) | dict(inventory=inventory.path)

    def preprocess(
        self,
        inputs: Sequence,
        batch_size: int = 1,
        columns: Sequence[str] | None = None,
        unit: str | float | None = None,
        up: str | Sequence[float] | None = None,
    ) -> Iterator[Item]:
        """Read each scan and condition it.

        Args:
            inputs: Paths, arrays and `Scan`s.
            batch_size: Unused.
            columns: Names for the columns of an array, or of a file that has none.
            unit: A name such as "mm", or metres per unit. By default it is judged.
            up: An axis such as "-y", a vector, or "auto". By default it is judged.
        """
        for index, given in enumerate(inputs):
            yield Item(open_scan(given, f"input {index}", columns, unit, up), self.model.pipeline)

    @torch.no_grad()
    def forward(
        self,
        item: Item,
        score_thr: float | None = None,
        masks: bool = False,
        photos: str | os.PathLike | None = None,
        passes: int | None = None,
    ) -> Segmentation:
        """Run the model, and carry its objects back to the scan's own points.

        Args:
            item: What `preprocess` yields.
            score_thr: Objects that score less are left out. By default 0.3.
            masks: Whether to keep the overlapping masks too.
            photos: Posed photos of the scan, for `thorough`.
            passes: How many turned and scaled copies to merge; with 1, the scan as it lies. By
                default what the model says: 6 for the starter. `thorough` adds 8 to them, and its
                default is 6.
        """
        check_score(score_thr)
        usual = len(SCALES) if self.second_look else getattr(self.model, "passes", 1)
        check_passes(passes := usual if passes is None else passes)
        least = SCORE_THR if score_thr is None else score_thr
        if self.second_look:
            sample = self.second_look(item, passes, self.classes, photos)
            result = merged_result(item.points, sample, self.classes, least, masks)
        elif passes == 1:
            (sample,) = self.model.test_step(self.collate_fn([item.packed]))
            shell = item.shell(sample.get("superpoint_probs"), self.classes)
            result = item.result(sample.pred_instances_3d, self.classes, least, masks, shell)
        else:
            views = run_passes(self.model, item, passes)
            redraw_rims(self.model, sample := merge_passes(self.model, views), views)
            result = merged_result(item.points, sample, self.classes, least, masks)
        if points := levelled(item.points, result.structure):
            return self.forward(replace(item, points=points), score_thr, masks, photos, passes)
        return item.measured(result)

    def visualize(
        self,
        inputs: list[Item],
        preds: list[Segmentation],
        out_dir: ResultFolder | None = None,
        **options: bool,
    ) -> list[list[Path]]:
        """Write each result's files, if there is a folder. `options` ask for further formats."""
        exports = (
            Export(item.points.scan, result, item.points.source, options)
            for item, result in zip(inputs, preds, strict=True)
        )
        return [out_dir.write(export) if out_dir else [] for export in exports]

    def postprocess(
        self, preds: list[Segmentation], visualization: list, return_datasample: bool = False
    ) -> dict:
        """Return what `__call__` does."""
        results = list(map(_data_sample, preds)) if return_datasample else preds
        return dict(predictions=results, visualization=visualization)

    def _init_pipeline(self, cfg: Any) -> Callable:
        return self.model.pipeline


def result_folder(out_dir: OutDir, options: dict, tag: str = "") -> ResultFolder | None:
    """Return where to write, if anywhere, given which further formats `options` ask for."""
    if not out_dir and (asked := [name for name in options if options[name]]):
        raise InputError(f"{asked[0]} asks for files, so give out_dir too")
    if isinstance(out_dir, ResultFolder):
        return out_dir
    return ResultFolder(out_dir, tag=tag) if out_dir else None


def check_score(score_thr: float | None) -> None:
    if score_thr is not None and not 0 <= score_thr <= 1:
        raise InputError(f"--score-thr {score_thr}: give a score from 0 to 1")


def check_photos(photos: str | os.PathLike | None, thorough: bool, scans: int) -> None:
    if photos and not thorough:
        raise InputError("--photos goes with --thorough")
    if photos and scans > 1:
        raise InputError(f"--photos show one scan, and {scans} are given")


def _data_sample(result: Segmentation) -> Det3DDataSample:
    """Return a result as `pred_instances_3d`, with overlapping masks, and `pred_pts_seg`."""
    assert result.frame
    frame = result.frame
    if np.abs(frame.origin).max() < FAR:  # Further out, mmdet3d's float32 would not do.
        frame = replace(frame, origin=(0, 0, 0))
    sample = Det3DDataSample(metainfo=dict(classes=result.classes, to_upright=frame.matrix))
    sample.pred_instances_3d = InstanceData(
        masks=SparseMasks(csr_matrix(result.masks), torch.arange(len(result.instance))),
        labels_3d=torch.from_numpy(result.label),
        scores_3d=torch.from_numpy(result.score),
        bboxes_3d=depth_boxes(torch.from_numpy(result.box), (0, 0, 0)),
        upright_bboxes_3d=turned_boxes(result, frame),
        storeys=torch.as_tensor(result.storey),
        **{name: torch.from_numpy(values) for name, values in result.fields.items()},
    )
    if result.structure is not None:
        sample.pred_pts_seg = PointData(structure=torch.from_numpy(result.structure))
    return sample
