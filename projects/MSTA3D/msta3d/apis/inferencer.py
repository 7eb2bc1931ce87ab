"""Segmenting files and arrays from Python."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet3d.structures import Det3DDataSample
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.infer import BaseInferencer
from mmengine.structures import InstanceData
from rich.console import Console
from rich.progress import track
from scipy.sparse import csr_matrix

from msta3d.apis.load_model import load_model, one_line
from msta3d.export.las import SUFFIXES as LAS_SUFFIXES
from msta3d.export.result_folder import ResultFolder, find_scans
from msta3d.fileio.readers.arrays import scan_from_arrays
from msta3d.fileio.readers.options import ReadOptions
from msta3d.fileio.scans import read_scan
from msta3d.geometry.conditioning import condition
from msta3d.geometry.upright import turn_up
from msta3d.ops.boxes import depth_boxes
from msta3d.ops.objects import SCORE_THR, resolve_overlaps
from msta3d.preparation.sources.own_scans import FAR
from msta3d.structures.errors import InputError
from msta3d.structures.scan import GREY, Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.structures.sparse_masks import SparseMasks


@dataclass(frozen=True, eq=False)
class Item:
    """One input on its way through the inferencer.

    Attributes:
        name: What messages call it.
        source: Its file, or None for an array.
        scan: Its N points as they came.
        packed: What the test pipeline made of them.
        superpoints: Their superpoints as `packed` numbers them, (N, 2); -1 for none.
        frame: The `unit` and `up` of its `Segmentation`.
        placement: The transform, (4, 4), from the file's frame to the pipeline's input.
    """

    name: str
    source: Path | None
    scan: Scan
    packed: dict
    superpoints: np.ndarray
    frame: dict
    placement: np.ndarray


class MSTA3DInferencer(BaseInferencer):
    """Finds the objects in scans, with the test pipeline that `mim test` runs.

    Args:
        model: A config, its path or a shipped name. By default, the one in the checkpoint,
            which is read as data and runs no code.
        weights: The checkpoint. By default the starter, which the package holds.
        device: By default a CUDA device if there is one.
        show_progress: Whether to show a progress bar.
    """

    preprocess_kwargs = {"columns", "unit", "up"}
    forward_kwargs = {"score_thr", "masks"}
    visualize_kwargs = {"out_dir", "objects", "png", "las"}

    def __init__(
        self,
        model: str | os.PathLike | Config | dict | None = None,
        weights: str | os.PathLike | None = None,
        device: str | None = None,
        show_progress: bool = False,
    ) -> None:
        # The base class would unpickle the checkpoint and execute the config text in it.
        if weights is None and model is not None:
            raise InputError("a config needs its checkpoint: give weights=... or --checkpoint")
        self.model = load_model(weights, model, device)
        self.pipeline, self.collate_fn = self._init_pipeline(None), pseudo_collate
        self.classes = self.model.dataset_meta["classes"]
        self.scope, self.show_progress = "mmdet3d", show_progress

    def __call__(
        self, inputs: Any, return_datasamples: bool = False, batch_size: int = 1, **kwargs: Any
    ) -> dict:
        """Segment scans, one after the other.

        Args:
            inputs: A file, a folder, a `Scan`, an array (N, 3 + C) or a dict with one of these as
                `points`; or a list of such.
            return_datasamples: Return mmdet3d's data samples instead of `Segmentation`s.
            batch_size: Unused: a scan's result never depends on other scans.
            **kwargs: The options of `preprocess`, `forward` and `visualize`.

        Returns:
            `predictions`, with a result for each scan in order, and `visualization`, with the
            list of files that were written for each.

        Raises:
            InputError: At the first unusable scan, which the message names.
        """
        reading, finding, writing, _ = self._dispatch_kwargs(**kwargs)
        inputs = self._inputs_to_list(inputs)
        if out_dir := writing.pop("out_dir", None):
            writing["out_dir"] = ResultFolder(out_dir, (i for i in inputs if isinstance(i, Path)))
        elif any(writing.values()):
            raise InputError("objects, png and las ask for files, so give out_dir too")
        finding["masks"] = finding.get("masks", False) or return_datasamples
        results, files = [], []
        items = self.preprocess(inputs, **reading)
        quiet = not self.show_progress
        for item in track(
            items, "Segmenting", len(inputs), console=Console(stderr=True), disable=quiet
        ):
            results.append(self.forward(item, **finding))
            files += self.visualize([item], results[-1:], **writing)
        return self.postprocess(results, files, return_datasamples)

    def preprocess(
        self,
        inputs: Sequence,
        batch_size: int = 1,
        columns: Sequence[str] | None = None,
        unit: str | float | None = None,
        up: str | Sequence[float] | None = None,
    ) -> Iterator[Item]:
        """Read each scan, condition it and run the test pipeline.

        Args:
            inputs: Paths, arrays and `Scan`s.
            batch_size: Unused.
            columns: Names for the columns of an array, or of a file that has none.
            unit: A name such as "mm", or metres per unit. By default the file's, or else metres.
            up: An axis such as "-y", a vector, or "auto". By default the format's, or else z.
        """
        for index, given in enumerate(inputs):
            source = given if isinstance(given, Path) else None
            name = str(source or f"input {index}")
            scan = read_scan(source, columns=columns) if source else given
            try:
                if not isinstance(scan, Scan):
                    array = scan.detach().cpu() if isinstance(scan, torch.Tensor) else scan
                    if np.ndim(array) == 3:
                        raise InputError("give a batch as a list, and a depth image as (N, 3 + C)")
                    options = ReadOptions(columns, skip_bad_rows=False, keep_colours=False)
                    scan = scan_from_arrays(Path(name), dict(points=np.asarray(array)), options)
                item = Item(name, source, scan, *self._pack(scan, name, unit, up))
            except (ValueError, MemoryError) as error:
                raise InputError(f"{name}: {one_line(error)}") from error
            yield item

    @torch.no_grad()
    def forward(
        self, item: Item, score_thr: float = SCORE_THR, masks: bool = False
    ) -> Segmentation:
        """Run the model, and carry its objects back to the scan's own points.

        Args:
            item: What `preprocess` yields.
            score_thr: Objects that score less are left out.
            masks: Whether to keep the overlapping masks too.
        """
        if not 0 <= score_thr <= 1:
            raise InputError(f"--score-thr {score_thr}: give a score from 0 to 1")
        (sample,) = self.model.test_step(self.collate_fn([item.packed]))
        objects, xyz = sample.pred_instances_3d, item.scan.xyz
        result = resolve_overlaps(objects, self.classes, xyz, item.superpoints, score_thr, masks)
        return replace(result, **item.frame)

    def visualize(
        self,
        inputs: list[Item],
        preds: list[Segmentation],
        out_dir: ResultFolder | None = None,
        **options: bool,
    ) -> list[list[Path]]:
        """Write each result's files, if there is a folder. `options` are `write_outputs`'s."""
        for source in (item.source for item in inputs if options.get("las")):
            if source and source.suffix.lower() not in LAS_SUFFIXES:
                warnings.warn(f"{source}: --las copies only LAS and LAZ files", stacklevel=1)
        return [
            out_dir.write(item.scan, result, item.source, **options) if out_dir else []
            for item, result in zip(inputs, preds, strict=True)
        ]

    def postprocess(
        self, preds: list[Segmentation], visualization: list, return_datasample: bool = False
    ) -> dict:
        """Return what `__call__` does."""
        results = list(map(_data_sample, preds)) if return_datasample else preds
        return dict(predictions=results, visualization=visualization)

    def _init_pipeline(self, cfg: Any) -> Callable:
        return self.model.pipeline

    def _inputs_to_list(self, inputs: Any) -> list:
        scans: list = []
        for given in inputs if isinstance(inputs, list | tuple | Iterator) else [inputs]:
            if isinstance(given, dict):
                if set(given) != {"points"}:  # Colours under another key would go unread.
                    raise InputError(f"a dict must hold `points` alone, not {list(given)}")
                given = given["points"]
            if isinstance(given, str | os.PathLike):
                given = Path(os.path.expanduser(given))
            scans += find_scans(given) if isinstance(given, Path) and given.is_dir() else [given]
        return scans

    def _pack(self, scan: Scan, name: str, unit: Any, up: Any) -> tuple:
        points = condition(scan, name, unit, up)
        superpoints, rows = points.superpoints(), points.rows
        frame = dict(unit=points.unit, up=points.up)
        steps = {type(step).__name__: step for step in self.model.pipeline.transforms}
        placement = np.eye(4)
        scale = scan.metres(None if unit is None else points.unit)
        placement[:3] = np.c_[turn_up(np.array(points.up)) * scale, -points.origin]
        if "CenterPoints" not in steps and np.abs(points.origin).max() < FAR:
            points.xyz += points.origin  # This model knows positions as they were prepared.
            placement[:3, 3] = 0
        values = np.empty((len(points.xyz), 6), np.float32)
        values[:, :3], values[:, 3:] = points.xyz, GREY if points.rgb is None else points.rgb
        del points
        if (loader := steps.get("LoadPointsFromDict")) and list(loader.use_dim) != [*range(6)]:
            values = values[:, loader.use_dim]  # Unlike the loader of files, it takes them all.
        packed = self.pipeline(dict(points=values, superpoints=superpoints, lidar_path=name))
        used = packed["data_samples"].superpoints
        if len(used) != len(values):
            raise InputError("the test pipeline must keep every point")
        numbers = np.full((len(values) + 1, 2), -1, np.int32)
        numbers[:-1, 0], numbers[:-1, 1] = used.fine, used.coarse
        return packed, numbers.take(rows, 0), frame, placement


def _data_sample(result: Segmentation) -> Det3DDataSample:
    """Return a result as `pred_instances_3d`: its overlapping masks, labels, scores and boxes."""
    sample = Det3DDataSample(metainfo=dict(classes=result.classes))
    sample.pred_instances_3d = InstanceData(
        masks=SparseMasks(csr_matrix(result.masks), torch.arange(len(result.instance))),
        labels_3d=torch.from_numpy(result.label),
        scores_3d=torch.from_numpy(result.score),
        bboxes_3d=depth_boxes(torch.from_numpy(result.box), (0, 0, 0)),
    )
    return sample
