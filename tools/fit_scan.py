"""Fit the small MSTA3D to its training scenes, and compare with what their superpoints allow.

    msta3d prepare scannet FOLDER_WITH_ONE_SCAN data/one
    python tools/fit_scan.py data/one

A model that cannot memorise one scan has a fault. This says nothing about new rooms.
"""

import argparse
import time

import torch
from mmengine import Config
from mmengine.registry import RUNNERS
from mmengine.structures import InstanceData

from msta3d.apis.configs import config_path
from msta3d.structures.masks import SuperpointMasks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_root")
    parser.add_argument("--epochs", type=int, default=1000)
    parser.add_argument("--work-dir", default="work_dirs/fit_scan")
    args = parser.parse_args()
    cfg = Config.fromfile(config_path("msta3d_unet_1xb1-quick_synthetic"))
    for loader in (cfg.train_dataloader, cfg.val_dataloader):
        loader.dataset.update(data_root=args.data_root, ann_file="scannet_infos_train.pkl")
        loader.dataset.pipeline = cfg.load + cfg.normalize  # No augmentation.
    cfg.model.test_cfg = None
    cfg.train_cfg.update(max_epochs=args.epochs, val_begin=args.epochs + 1)
    cfg.default_hooks.checkpoint.update(interval=-1, save_best=None)
    cfg.work_dir, cfg.log_level = args.work_dir, "WARNING"
    runner, start = RUNNERS.build(cfg), time.perf_counter()
    runner.train()
    seconds, fitted = time.perf_counter() - start, runner.val()["AP50"]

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
    print(f"AP50 {fitted:.3f} after {seconds:.0f} s; the superpoints allow {ceiling:.3f}")


if __name__ == "__main__":
    main()
