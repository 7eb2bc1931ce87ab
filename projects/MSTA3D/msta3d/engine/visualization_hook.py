from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from mmdet3d.registry import HOOKS
from mmdet3d.structures import Det3DDataSample
from mmengine.hooks import Hook
from mmengine.runner import Runner
from PIL import Image

from msta3d.export.export import Export
from msta3d.export.pictures import write_picture
from msta3d.export.result_folder import ResultFolder
from msta3d.geometry.shell import find_shell
from msta3d.ops.objects import SCORE_THR, to_segmentation
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan


@HOOKS.register_module()
class InstanceVisualizationHook(Hook):
    """Draws truth beside prediction to the visual back ends, in validation and in testing.

    With `mim test --show-dir DIR --task lidar_seg` it also saves those pictures, and what
    `msta3d segment` writes.

    Args:
        num_scenes: How many scenes of each validation or test go to the back ends.
        draw: Whether to write files in testing; `--show-dir` turns it on.
        test_out_dir: Where they go.
        score_thr: Objects that score less are left out.
        interval: Take only every so many batches.
        show: Unsupported, as there may be no display.
        **ignored: What else mmdet3d's test script sets.
    """

    def __init__(
        self,
        num_scenes: int = 1,
        draw: bool = False,
        test_out_dir: str = "pictures",
        score_thr: float = SCORE_THR,
        interval: int = 1,
        show: bool = False,
        **ignored: Any,
    ) -> None:
        if show:
            raise InputError("--show opens no window for instances; use --show-dir DIR")
        self.draw, self.out_dir = draw, Path(test_out_dir)
        self.num_scenes, self.score_thr, self.interval = num_scenes, score_thr, interval
        self._sent = 0

    def _after_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Sequence | dict | None = None,
        mode: str = "train",
    ) -> None:
        if mode == "train" or batch_idx % self.interval:
            return
        self._sent *= batch_idx > 0
        save = self.draw and mode == "test"
        has_back_end = runner.rank == 0 and bool(runner.visualizer._vis_backends)
        for sample in outputs or ():
            send = has_back_end and self._sent < self.num_scenes
            drawable = all(hasattr(sample, key) for key in ("pred_instances_3d", "superpoints"))
            if save and not drawable:
                raise InputError("--show-dir draws instances, and this model predicts none")
            if not (drawable and (send or save)):
                return
            classes = getattr(runner, f"{mode}_dataloader").dataset.metainfo["classes"]
            with TemporaryDirectory() as spare:
                path = self._draw(
                    sample, tuple(classes), self.out_dir if save else Path(spare), save
                )
                if send:
                    with Image.open(path) as picture:
                        pixels = np.array(picture.convert("RGB"))
                    step = runner.iter if mode == "val" else 0
                    runner.visualizer.add_image(f"{mode}_{path.stem}", pixels, step)
                    self._sent += 1

    def _draw(
        self, sample: Det3DDataSample, classes: tuple[str, ...], folder: Path, all_files: bool
    ) -> Path:
        """Write a scene's picture, and return its path."""
        # The file has the points as they were before the pipeline moved and recoloured them.
        source, ids = Path(sample.lidar_path), sample.superpoints.cpu()
        labels = sample.eval_ann_info or {}
        values = np.fromfile(source, "<f4").reshape(labels.get("file_length", len(ids)), -1)
        values = values[labels.get("file_rows", slice(None))]
        rgb = values[:, 3:6].round().clip(0, 255).astype(np.uint8) if values.shape[1] > 5 else None
        scan, superpoints = Scan(values[:, :3], rgb), np.c_[ids.fine, ids.coarse].astype(np.int32)
        objects = sample.pred_instances_3d
        shell = find_shell(sample.get("superpoint_probs"), classes, scan.xyz, ids.fine)
        result = to_segmentation(
            objects, classes, scan.xyz, superpoints, self.score_thr, shell=shell
        )
        truth = None
        if "pts_instance_mask" in labels:
            void = labels["pts_semantic_mask"] >= len(classes)
            truth = np.where(void, -1, labels["pts_instance_mask"])
        export = Export(scan, result, source, dict(png=True), truth=truth)
        if all_files:
            return ResultFolder(folder, [source], "tested").write(export)[-1]
        write_picture(path := folder / f"{source.stem}.png", export)
        return path
