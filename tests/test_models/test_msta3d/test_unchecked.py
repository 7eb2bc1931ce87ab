"""What nobody has checked is not taught as background."""

import pytest
import torch
from mmengine import Config

from fixtures.random_scenes import build, make_scene
from msta3d import config_path
from msta3d.structures.decoder_io import Borders

pytestmark = pytest.mark.usefixtures("plugin")


def model_and_scene(name, unchecked, instances=4):
    """The first eight superpoints lie on the objects. `unchecked` is a slice of all thirty."""
    cfg = Config.fromfile(config_path(name))
    scene, marks = make_scene(cfg, instances=instances), torch.zeros(30, dtype=torch.bool)
    marks[unchecked] = True
    scene["data_samples"].gt_instances_3d.set_metainfo(dict(unchecked=marks))
    return build(cfg), scene


def taught(model, scene, change=lambda output: None):
    """Return the last prediction, with the gradients of its class logits."""
    sample = scene["data_samples"]
    last = model._forward(dict(points=[scene["inputs"]["points"]]), [sample])[-1]
    change(last)
    for part in filter(None, (last, last.seeds)):
        part.cls_logits.retain_grad()
    sum(model.criterion([last], [sample.gt_instances_3d]).values()).backward()
    return last


def test_seeds_on_unchecked_superpoints_learn_no_class():
    last = taught(*model_and_scene("msta3d-plus_unet_1xb1-quick_synthetic", slice(20, None)))
    assert (last.cls_logits.grad[0].any(1) == (last.seeds.superpoints[0] < 20)).all()
    assert last.seeds.cls_logits.grad[0].any(1).tolist() == [True] * 20 + [False] * 10


def test_without_seeds_the_mask_tells_where_a_query_lies():
    def place(output):
        output.mask_logits.data.fill_(-5)
        output.mask_logits.data[0, :10, 18:] = output.mask_logits.data[0, 10:, :22] = 5

    last = taught(*model_and_scene("msta3d_unet_1xb1-quick_synthetic", slice(20, None), 0), place)
    learns = last.cls_logits.grad[0].any(1)
    assert not learns[:10].any() and learns[10:].all()


def test_a_scene_of_which_nothing_is_known_has_a_finite_loss():
    model, scene = model_and_scene("msta3d-plus_unet_1xb1-quick_synthetic", slice(None), 0)
    last = taught(model, scene)
    assert not last.cls_logits.grad.any() and not last.seeds.cls_logits.grad.any()


def test_an_unchecked_superpoint_may_be_more_of_a_wall_but_not_of_an_object():
    model, scene = model_and_scene("msta3d-plus_pyramid_1xb1-finetune_custom", slice(20, None))
    sample, logits = scene["data_samples"], torch.zeros(3, requires_grad=True)
    sample.superpoint_labels[10] = 19  # A wall.
    pairs = torch.tensor([[0, 25], [10, 25], [10, 15]]).T
    model.pooling.loss(Borders(pairs=pairs, logits=logits), [sample], 18).backward()
    assert (logits.grad > 0).tolist() == [True, False, True] and logits.grad[1] == 0
