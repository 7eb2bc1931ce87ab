from types import SimpleNamespace

import pytest
import torch
from mmdet3d.structures import Det3DDataSample, PointData
from mmengine.structures import InstanceData

from msta3d.models.msta3d.instance_tta_model import merge_views
from msta3d.models.msta3d.rims import keep_chances, redraw_rims
from msta3d.structures.masks import SuperpointMasks

MODEL = SimpleNamespace(heads={}, post_processor=None)


def view(*objects, fine=range(6), tiled=False):
    """A pass's sample from rows of a score and the tenths of probability on each superpoint."""
    probs = torch.tensor([[int(digit) / 10 for digit in row] for _, row in objects])
    sample = Det3DDataSample(superpoints=PointData(fine=torch.tensor(fine)))
    sample.pred_instances_3d = InstanceData(
        masks=SuperpointMasks(probs > 0.5, sample.superpoints.fine),
        labels_3d=torch.zeros(len(objects)).long(),
        scores_3d=torch.tensor([score for score, _ in objects]),
    )
    if not tiled:
        sample.pred_instances_3d.queries = torch.arange(len(objects)).flip(0)
        sample.query_logits = probs.logit().flip(0)
    keep_chances(sample)
    return sample


def masks(*views, model=MODEL):
    redraw_rims(model, sample := merge_views(model, list(views)), list(views))
    rows = sample.pred_instances_3d.masks.dense().int().tolist()
    return ["".join(map(str, row)) for row in rows]


@pytest.mark.parametrize("scores", [(0.81, 0.8), (0.8, 0.81)])
def test_a_contested_piece_goes_to_the_surer_object_whichever_scores_more(scores):
    views = [view((scores[0], "999600"), (scores[1], "000899")) for _ in range(2)]
    assert sorted(masks(*views)) == ["000111", "111000"]


def test_a_sure_pass_outweighs_two_that_barely_disagree_unless_only_masks_are_known():
    rows = "999940", "999940", "999990"
    assert masks(*(view((0.9, row)) for row in rows)) == ["111110"]
    assert masks(*(view((0.9, row), tiled=True) for row in rows)) == ["111100"]


def test_a_hole_of_one_superpoint_is_filled_from_the_superpoint_of_another_pass():
    holed = [view((0.9, "990900")) for _ in range(2)]
    assert masks(*holed, view((0.9, "90"), fine=[0, 0, 0, 0, 1, 1])) == ["111100"]


def test_repeats_go_and_doubtful_objects_stay_as_they_are():
    objects = (0.9, "999990"), (0.5, "990000"), (0.2, "000066")
    assert masks(view(*objects), view(*objects)) == ["111110", "000011"]
    assert masks(view(objects[2]), view(objects[2])) == ["000011"]
