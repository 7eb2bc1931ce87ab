from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, MODELS
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import RUNNERS
from mmengine.structures import InstanceData

from msta3d import load_model
from msta3d.fileio.checkpoint import description, read_checkpoint
from msta3d.models.msta3d.semantic_head import DOUBT
from msta3d.ops.objects import claim_superpoints
from msta3d.structures.errors import InputError
from msta3d.structures.masks import SuperpointMasks

QUICK = "msta3d-plus_unet_1xb1-quick_synthetic"
NO_HEAD = {"model.heads.semantic": None}
RELEASED = Path(__file__).parents[2] / "stored/msta3d-plus-v1.pth"


@pytest.fixture
def runner(quick_start, tmp_path):
    def build(cfg, folder="work", **settings):
        cfg.merge_from_dict(dict(settings, work_dir=str(tmp_path / folder), log_level="ERROR"))
        cfg.visualizer.vis_backends = []
        return RUNNERS.build(cfg)

    return build


@torch.no_grad()
def first_room(model, cfg):
    dataset = DATASETS.build(cfg.test_dataloader.dataset)
    return model.test_step(pseudo_collate([dataset[0]]))[0]


@pytest.mark.parametrize(
    ("label_set", "raw", "names"),
    [
        ("scannet", [0, 1, 2, 5, 22, 40], "void wall floor chair ceiling void"),
        ("scannet200", [0, 1, 2, 3, 41], "void wall chair floor ceiling"),
        ("s3dis", [0, 1, 2, 8], "ceiling floor wall chair"),
    ],
)
def test_each_benchmark_labels_its_structure_once(rooms, plugin, label_set, raw, names):
    settings = dict(data_root=str(rooms), ann_file="scannet_infos_val.pkl", lazy_init=True)
    settings.update(structure=True)
    dataset = DATASETS.build(dict(settings, type="SuperpointInstanceDataset", label_set=label_set))
    known = dataset.metainfo["label2cat"]
    assert [known[label] for label in dataset.seg_label_mapping[raw]] == names.split()
    assert [*known.values()].count("ceiling") == 1


def test_the_stock_metric_scores_walls_beside_our_metrics(fitted, runner):
    cfg = Config.fromfile(fitted[0])
    cfg.test_evaluator.append(dict(type="SegMetric", prefix="stock"))
    scores = runner(cfg, load_from=str(fitted[1])).test()
    assert scores["stock/miou"] == pytest.approx(scores["mIoU"])
    assert min(scores["stock/wall"], scores["stock/floor"], scores["PQ_stuff"]) > 0.8
    assert min(scores["AP50"], scores["PQ_things"]) > 0.4  # These are the rooms that it learned.


def test_the_panoptic_result_has_the_objects_of_segment(fitted, inferencer):
    sample = first_room(inferencer.model, Config.fromfile(fitted[0]))
    objects, ids = claim_superpoints(sample.pred_instances_3d, sample.superpoints.fine.numpy(), 0.3)
    points, free = sample.pred_pts_seg, ids < 0
    np.testing.assert_array_equal(points.panoptic_ids, ids)
    np.testing.assert_array_equal(points.pts_semantic_mask[~free], objects.labels_3d[ids[~free]])
    likeliest = sample.superpoint_probs.argmax(1)[sample.superpoints.fine]
    np.testing.assert_array_equal(points.pts_semantic_mask[free], likeliest[free])
    assert not sample.superpoint_probs[:, [18, 21]].any()  # It never saw void, or a ceiling.


def test_walls_leave_the_masks_and_doubt_lowers_the_scores(tiny_config, monkeypatch):
    cfg = tiny_config(QUICK, **{"model.heads.semantic.structure_thr": 0.4})
    cfg.model.post_processor.min_points = 0
    head, fine = MODELS.build(cfg.model).heads["semantic"], torch.tensor([0, 1, 1, 1, 2, 3])
    probs = torch.zeros(4, 22)
    probs[:, [2, 19, 20]] = torch.tensor([[8, 1, 1], [7, 3, 0], [5, 2, 3], [10, 0, 0]]) / 10
    monkeypatch.setattr(head, "probs", lambda _: probs)
    sample = Det3DDataSample(superpoints=PointData(fine=fine))
    sample.pred_instances_3d = InstanceData(
        masks=SuperpointMasks(torch.tensor([[0, 0, 1, 0], [1, 1, 1, 0], [0, 0, 0, 1]]) > 0, fine),
        labels_3d=torch.arange(3),
        scores_3d=torch.tensor([0.9, 0.8, 0.79]),
    )
    head.predict(points := torch.arange(6.0)[:, None].repeat(1, 3), sample, None)
    objects = head.model.finish(points, sample).pred_instances_3d
    assert objects.masks.members.tolist() == [[0, 0, 0, 1], [1, 1, 0, 0]]
    assert objects.labels_3d.tolist() == [2, 1] and objects.bboxes_3d.dims[:, 0].tolist() == [0, 3]
    scores = [0.79, 0.8 * ((0.8 + 3 * 0.7) / 4) ** DOUBT]
    assert objects.scores_3d.tolist() == pytest.approx(scores)

    # A second view takes the first superpoint for a wall. The scores have been lowered already.
    other = Det3DDataSample(superpoint_probs=torch.eye(22)[[2, 19]])
    sample.parents, other.parents = torch.arange(4), torch.tensor([1, 0, 0, 0])
    head.merge(sample, [sample.clone(), other])
    assert sample.pred_instances_3d.masks.members.tolist() == [[0, 0, 0, 1], [0, 1, 0, 0]]
    assert sample.pred_instances_3d.scores_3d.tolist() == pytest.approx(scores)
    assert sample.superpoint_probs[:, 19].tolist() == pytest.approx([0.55, 0.15, 0.1, 0])

    head.model.post_processor.min_points = 3  # The second mask had four points with its wall.
    sample.pred_instances_3d.masks = SuperpointMasks(
        torch.tensor([[0, 1, 0, 1], [1, 1, 0, 0]]) > 0, fine
    )
    head.merge(sample, [sample.clone(), other])
    assert sample.pred_instances_3d.masks.members.tolist() == [[0, 1, 0, 1]]


def test_a_tiled_scene_is_classed_whole(fitted):
    cfg = Config.fromfile(fitted[0])
    cfg.model.test_cfg.update(max_extent=3.5, tile_size=3.5, overlap=1.0)
    sample = first_room(load_model(fitted[1], cfg, "cpu"), cfg)
    assert type(sample.pred_instances_3d.masks).__name__ == "SparseMasks"
    truth = sample.eval_ann_info["pts_semantic_mask"]
    assert (sample.pred_pts_seg.pts_semantic_mask.numpy() == truth)[truth != 18].mean() > 0.8


def test_weights_go_between_models_with_and_without_the_head(fitted, runner, tmp_path):
    def scores(path, **overrides):
        return runner(Config.fromfile(fitted[0]), load_from=str(path), **overrides).test()

    saved = read_checkpoint(fitted[1])
    saved["state_dict"] = {k: v for k, v in saved["state_dict"].items() if "semantic" not in k}
    del description(saved)["config"]["model"]["heads"]
    torch.save(saved, tmp_path / "earlier.pth")
    whole, earlier = scores(fitted[1]), scores(tmp_path / "earlier.pth")
    assert earlier == scores(fitted[1], **NO_HEAD)
    assert "mIoU" not in earlier and earlier == {key: whole[key] for key in earlier}


def test_a_released_checkpoint_runs_under_the_config_that_trained_it(tiny_config):
    cfg, settings = tiny_config(QUICK), description(read_checkpoint(RELEASED))["config"]["model"]
    cfg.model.update(backbone=settings["backbone"], decoder=settings["decoder"])
    cfg.model.post_processor.score_thr = -1.0
    sample = first_room(load_model(RELEASED, cfg, "cpu"), cfg)
    assert set(sample.pred_pts_seg.keys()) == {
        "pts_instance_mask",
        "instance_labels",
        "instance_scores",
    }
    cfg.model.heads = None
    expected = first_room(load_model(RELEASED, cfg, "cpu"), cfg).pred_instances_3d
    assert len(expected) and torch.equal(sample.pred_instances_3d.scores_3d, expected.scores_3d)


def test_a_run_without_the_head_resumes_as_it_began(tiny_config, runner, tmp_path):
    quiet = dict(val_cfg=None, val_dataloader=None, val_evaluator=None)
    runner(tiny_config(QUICK, **NO_HEAD), "first", **quiet).train()
    again = dict(quiet, resume=True, load_from=str(tmp_path / "first/epoch_1.pth"))
    expected = runner(tiny_config(QUICK, **NO_HEAD), "plain", **again).train().state_dict()
    resumed = runner(tiny_config(QUICK), "resumed", **again).train().state_dict()
    torch.testing.assert_close(resumed, expected, rtol=0, atol=0)
    assert not load_model(tmp_path / "resumed/epoch_2.pth", device="cpu").heads


def test_a_run_with_the_head_starts_but_does_not_resume_one_without(fitted, runner):
    run = runner(Config.fromfile(fitted[0]), resume=True, load_from=str(fitted[1]), **NO_HEAD)
    with pytest.raises(InputError, match="its run has a SemanticHead"):
        run.train()
    run = runner(Config.fromfile(fitted[0]), "new", finetune_from=str(fitted[1]), **NO_HEAD)
    _ = run.train_loop
    run.load_or_resume()
    weights, own = read_checkpoint(fitted[1])["state_dict"], run.model.state_dict()
    torch.testing.assert_close(own, {k: v for k, v in weights.items() if "semantic" not in k})


def test_fine_tuning_carries_the_wall_to_a_dataset_that_has_it_as_a_class(fitted, runner):
    cfg = Config.fromfile(fitted[0])
    own = dict(label_set=None, metainfo=dict(classes=["wall", "chair"], class_ids=[1, 5]))
    cfg.train_dataloader.dataset.update(own)
    run = runner(cfg, finetune_from=str(fitted[1]), **{"model.decoder.num_classes": 2})
    _ = run.train_loop
    run.load_or_resume()
    rows = read_checkpoint(fitted[1])["state_dict"]["semantic.2.weight"]
    torch.testing.assert_close(run.model.semantic[2].weight.data[:2], rows[[19, 2]])
    assert not run.model.semantic.seen.any()


@pytest.mark.parametrize(("detach", "steps", "moved"), [(0, 0, 0), (0, 1, 1), (1, 1, 0)])
def test_only_a_trained_head_that_is_not_detached_moves_features(tiny_config, detach, steps, moved):
    cfg = tiny_config(QUICK, **{"model.heads.semantic.detach": detach})
    model, dataset = MODELS.build(cfg.model), DATASETS.build(cfg.train_dataloader.dataset)
    optimizer = torch.optim.SGD(model.semantic.parameters(), 0.1)
    batch = model.data_preprocessor(pseudo_collate([dataset[0], dataset[1]]))
    for _ in range(steps + 1):
        model(**batch, mode="loss")["loss_semantic"].backward()
        optimizer.step()
    assert any(p.grad is not None and p.grad.any() for p in model.backbone.parameters()) == moved
