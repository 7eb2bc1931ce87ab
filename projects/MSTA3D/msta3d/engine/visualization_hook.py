from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from msta3d.structures.errors import InputError
from msta3d.visualization.colours import instance_colours
from msta3d.visualization.picture import save_picture


@HOOKS.register_module()
class InstanceVisualizationHook(Hook):
    """Saves a picture of each test scene, for `mim test --show-dir DIR --task lidar_seg`.

    Args:
        draw: Whether to draw; `--show-dir` turns it on.
        test_out_dir: Where the pictures go.
        score_thr: Objects that score less are not drawn.
        interval: Draw every so many batches.
        show: Unsupported, as there may be no display.
        **ignored: What else mmdet3d's test script sets.
    """

    def __init__(
        self,
        draw: bool = False,
        test_out_dir: str = "pictures",
        score_thr: float = 0.1,
        interval: int = 1,
        show: bool = False,
        **ignored: Any,
    ) -> None:
        if show:
            raise InputError("--show opens no window for instances; use --show-dir DIR")
        self.draw, self.out_dir = draw, Path(test_out_dir)
        self.score_thr, self.interval = score_thr, interval

    def after_test_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Sequence | None = None,
    ) -> None:
        if not self.draw or batch_idx % self.interval:
            return
        for points, sample in zip(data_batch["inputs"]["points"], outputs or (), strict=True):
            objects = sample.pred_instances_3d
            objects = objects[objects.scores_3d >= self.score_thr]
            panels = {
                "Scan": ((points[:, 3:6] + 1) * 127.5).clamp(0, 255).byte().numpy(),
                "Prediction": instance_colours(
                    objects.masks.flatten(objects.scores_3d).cpu().numpy()
                ),
            }
            if truth := sample.eval_ann_info:
                void = truth["pts_semantic_mask"] == len(
                    runner.test_dataloader.dataset.labels.classes
                )
                panels["Truth"] = instance_colours(np.where(void, -1, truth["pts_instance_mask"]))
            path = self.out_dir / f"{Path(sample.lidar_path).stem}.png"
            save_picture(path, points[:, :3].numpy(), panels)
