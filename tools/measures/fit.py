"""Fits the small MSTA3D to its training scenes, and compares with what their superpoints allow.

A model that cannot memorise one scan has a fault. This says nothing about new rooms.
"""

from pathlib import Path

import torch
from mmengine.structures import InstanceData

from harness.tables import markdown
from harness.training import load_config, quiet_runner, seconds
from msta3d.structures.masks import SuperpointMasks

CONFIG = "msta3d_unet_1xb1-quick_synthetic"


def main(work: Path, data_root: Path, epochs: int) -> None:
    cfg = load_config(CONFIG, data_root=str(data_root), ann_file="scannet_infos_train.pkl")
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        loader.dataset.pipeline = cfg.load + cfg.normalize  # No augmentation.
    cfg.model.test_cfg = None
    cfg.train_cfg.update(max_epochs=epochs, val_begin=epochs + 1)
    cfg.default_hooks.checkpoint.update(interval=-1, save_best=None)
    runner = quiet_runner(cfg, work)
    row = dict(Seconds=round(seconds(runner.train)), AP50=runner.val()["AP50"])

    # The targets are the best masks that these superpoints can form.
    for batch in runner.val_dataloader:
        (sample,) = batch["data_samples"]
        targets = sample.gt_instances_3d
        sample.pred_instances_3d = InstanceData(
            masks=SuperpointMasks(targets.superpoint_masks, sample.superpoints.fine),
            labels_3d=targets.labels_3d,
            scores_3d=torch.ones(len(targets)),
        )
        runner.val_evaluator.process([sample])
    ceiling = runner.val_evaluator.evaluate(len(runner.val_dataloader))["AP50"]
    print(markdown([row | {"Superpoints allow": ceiling}]))
