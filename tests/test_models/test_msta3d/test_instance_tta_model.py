import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, MODELS, TRANSFORMS
from mmdet3d.structures import DepthPoints, Det3DDataSample, PointData
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import RUNNERS
from mmengine.structures import InstanceData

from msta3d import load_model
from msta3d.apis.configs import config_path
from msta3d.models.msta3d.mask_voting import common_pieces
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import starter_labels
from msta3d.structures.masks import SuperpointMasks


def with_tta(cfg):
    """Change a config as mmdet3d's test script does for `--tta`."""
    cfg.test_dataloader.dataset.pipeline = cfg.tta_pipeline
    cfg.model = dict(cfg.tta_model, module=cfg.model)
    return cfg


def view(*objects, fine=None):
    """A sample from rows of mask, label and score, on six superpoints: by default of two points."""
    fine = torch.arange(12) // 2 if fine is None else torch.tensor(fine)
    members = torch.tensor([[digit == "1" for digit in row[0]] for row in objects]).view(-1, 6)
    sample = Det3DDataSample(superpoints=PointData(fine=fine))
    sample.pred_instances_3d = InstanceData(
        masks=SuperpointMasks(members.bool(), fine),
        labels_3d=torch.tensor([row[1] for row in objects]).long(),
        scores_3d=torch.tensor([row[2] for row in objects]),
        marks=torch.tensor([row[2] for row in objects]),
    )
    return sample


def merged(cfg, *views):
    (sample,) = MODELS.build(with_tta(cfg).model).merge_preds([views])
    objects = sample.pred_instances_3d
    masks = ["".join(map(str, row)) for row in objects.masks.members.int().tolist()]
    return masks, objects.labels_3d.tolist(), objects.scores_3d.tolist(), objects.marks.tolist()


def test_masks_that_agree_vote_and_lone_ones_score_little(tiny_config):
    masks, labels, scores, marks = merged(
        tiny_config(),
        view(("111100", 3, 0.9), ("000011", 3, 0.8)),
        view(("111000", 3, 0.6), ("111000", 5, 0.2)),
        view(("111010", 3, 0.5)),
        view(),
    )
    assert (masks, labels) == (["111000", "000011", "111000"], [3, 3, 5])
    assert scores == pytest.approx([(0.9 + 0.6 * 3 / 4 + 0.5 * 3 / 5) / 4, 0.8 / 4, 0.2 / 4])
    assert marks == pytest.approx([0.9, 0.8, 0.2])


def test_views_vote_on_the_one_label_of_an_object(tiny_config):
    cfg = tiny_config(**{"model.post_processor.type": "ObjectPostProcessor"})
    views = [view(("110000", label, score)) for label, score in ((17, 0.9), (2, 0.6), (2, 0.6))]
    assert merged(cfg, *views)[:3] == (["110000"], [2], pytest.approx([0.7]))


def test_pieces_end_wherever_any_superpoint_does():
    passes = torch.tensor([[0, 0, 0, 1, 1, 1], [1, 1, 0, 0, 1, 1], [0, 0, 0, 0, 1, 0]])
    pieces, parents = common_pieces(list(passes))
    assert pieces.tolist() == [1, 1, 0, 2, 4, 3]
    assert torch.equal(torch.stack(parents)[:, pieces], passes)
    assert torch.equal(common_pieces([passes[1], passes[1]])[0], passes[1])


def test_views_with_superpoints_of_their_own_vote_on_each_point(tiny_config):
    views = [
        view(("110000", 3, 0.9)),  # The points 0 to 3,
        view(("000011", 3, 0.6), fine=[5, 5, 5, 4, 4, 3, 3, 2, 2, 1, 1, 0]),  # 0 to 4,
        view(("010000", 3, 0.6), fine=[0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5]),  # and 1 to 4.
    ]
    (sample,) = MODELS.build(with_tta(tiny_config()).model).merge_preds([views])
    objects = sample.pred_instances_3d
    assert objects.masks.dense().tolist() == [[True] * 5 + [False] * 7]
    assert objects.scores_3d.item() == pytest.approx((0.9 * 4 / 5 + 0.6 + 0.6 * 4 / 5) / 3)
    assert objects.masks.flatten(objects.scores_3d).tolist() == [0] * 5 + [-1] * 7


def test_views_without_objects_give_none(tiny_config):
    assert merged(tiny_config(), view(), view()) == ([], [], [], [])


def test_the_pipeline_follows_each_turn(plugin):
    turns = [(90, False, 2), (0, True, 1)]
    step = TRANSFORMS.build(
        dict(type="TurnedViews", pipeline=[dict(type="CenterPoints")], turns=turns)
    )
    centers = step(dict(points=DepthPoints([[1.0, 2, 3]])))["center"]
    np.testing.assert_allclose(centers, [[1, 2, 3], [-4, 2, 6], [-1, 2, 3]], atol=1e-5)


@torch.no_grad()
def test_probabilities_are_averaged_and_boxes_lie_in_the_scenes_frame(fitted):
    cfg, model = with_tta(Config.fromfile(fitted[0])), load_model(fitted[1], device="cpu")
    scene = DATASETS.build(cfg.test_dataloader.dataset)[0]
    (sample,) = MODELS.build(dict(cfg.tta_model, module=model)).test_step(pseudo_collate([scene]))
    views = zip(scene["inputs"], scene["data_samples"], strict=True)
    batches = (pseudo_collate([dict(inputs=points, data_samples=own)]) for points, own in views)
    probs = np.mean([model.test_step(batch)[0].superpoint_probs for batch in batches], 0)
    labels, points = probs.argmax(1)[sample.superpoints.fine], sample.pred_pts_seg
    np.testing.assert_allclose(sample.superpoint_probs, probs, atol=1e-6)
    free = points.panoptic_ids.numpy() < 0
    np.testing.assert_array_equal(points.pts_semantic_mask[free], labels[free])

    xyz = np.fromfile(sample.lidar_path, "f4").reshape(-1, 6)[:, :3]
    objects = sample.pred_instances_3d
    middles = [(xyz[m].min(0) + xyz[m].max(0)) / 2 for m in objects.masks.dense().numpy()]
    np.testing.assert_allclose(objects.bboxes_3d.gravity_center, middles, atol=1e-4)


def test_the_runner_loads_and_checks_the_weights(plugin, rooms, quick_start, tmp_path):
    cfg = Config.fromfile(config_path("msta3d-plus_pyramid_1xb1-finetune_custom"))
    labels = starter_labels()
    cfg.model.decoder.num_classes = len(labels.classes)
    cfg.test_dataloader.dataset.update(
        data_root=str(rooms),
        label_set=None,
        metainfo={key: getattr(labels, key) for key in ("classes", "class_ids", "non_object_ids")},
    )
    cfg.update(work_dir=str(tmp_path), load_from="starter", log_level="ERROR")
    scores = RUNNERS.build(with_tta(cfg)).test()
    assert scores["agnostic_AP50"] > 0.5 and "mIoU" in scores

    cfg.model.module.backbone.voxel_size = 0.1
    del cfg.test_dataloader.dataset.pipeline[-1].pipeline[1]
    with pytest.raises(InputError, match=r"voxel_size.*pipeline steps"):
        RUNNERS.build(cfg).test()


def test_a_model_that_names_its_objects_is_refused(tiny_config):
    with pytest.raises(InputError, match="without prompts or naming"):
        MODELS.build(with_tta(tiny_config(**{"model.type": "OpenVocabularyMSTA3D"})).model)
