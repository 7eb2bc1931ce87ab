"""The quick start's model learns, from scratch, what carries over to rooms that it never saw."""

import numpy as np
import torch
from mmengine import Config
from mmengine.evaluator import Evaluator
from mmengine.registry import RUNNERS
from mmengine.structures import InstanceData
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from msta3d.apis.prepare import generate
from msta3d.structures.masks import SuperpointMasks


def clusters(xyz):
    """Return what is left of a room, (N, 3), without its floor and walls, in connected pieces.

    A gap of 8 cm did best, among four from there to 20 cm, on validation rooms.
    """
    low, high = xyz.min(0) + 0.1, xyz.max(0) - 0.1
    inside = (xyz[:, 2] > 0.05) & ((xyz > low) & (xyz < high))[:, :2].all(1)
    tree = KDTree(xyz[inside])
    count, pieces = connected_components(tree.sparse_distance_matrix(tree, 0.08))
    owner = np.full(len(xyz), count)
    owner[inside] = pieces
    masks = SuperpointMasks(torch.eye(count, count + 1, dtype=torch.bool), torch.from_numpy(owner))
    return InstanceData(masks=masks, scores_3d=torch.from_numpy(np.bincount(pieces)).float())


def agnostic_ap50_of_clusters(dataset):
    evaluator = Evaluator(dict(type="OverlapInstanceSegMetric", class_agnostic=True))
    evaluator.dataset_meta = dataset.metainfo
    for index in range(len(dataset)):
        sample = dataset[index]["data_samples"]
        xyz = np.fromfile(sample.lidar_path, "<f4").reshape(-1, 6)[:, :3]
        sample.pred_instances_3d = clusters(xyz)
        evaluator.process([sample])
    return evaluator.evaluate(len(dataset))["agnostic_AP50"]


def test_it_beats_clustering_and_its_untrained_self_on_new_rooms(plugin, quick_start, tmp_path):
    cfg = Config.fromfile(generate(tmp_path / "rooms", 40, val_rooms=0, test_rooms=12, workers=1))
    cfg.train_cfg.max_epochs = 12
    cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
    cfg.default_hooks.checkpoint.update(interval=12, save_best=None)
    cfg.visualizer.vis_backends = []
    cfg.update(work_dir=str(tmp_path / "work"), log_level="ERROR")
    runner = RUNNERS.build(cfg)
    runner.call_hook("before_run")  # `runner.test` would refuse a model without weights.
    untrained = runner.test_loop.run()
    runner.train()
    trained, rooms = runner.test(), runner.test_dataloader.dataset
    assert all("room_test" in rooms.get_data_info(index)["lidar_path"] for index in range(12))

    # Over four seeds, AP50 is 0.35 to 0.42, and 0.00 before training. Class-agnostic AP50 is 0.50
    # to 0.54, and 0.20 for the clusters.
    assert trained["AP50"] > untrained["AP50"] + 0.25
    assert 0.1 < agnostic_ap50_of_clusters(rooms) < trained["agnostic_AP50"] - 0.15
