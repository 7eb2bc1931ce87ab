import pytest
import torch

from msta3d.models.msta3d.object_post_processing import ObjectPostProcessor
from msta3d.models.msta3d.post_processing import TopKPostProcessor, seed_agreement
from msta3d.structures.decoder_io import DecoderOutput, Seeds
from msta3d.structures.errors import InputError


def test_doubt_about_the_class_costs_the_name_and_not_the_score():
    shares = torch.tensor(
        [  # Two named classes, an unreliable one, "object", and no object.
            [0.86, 0.02, 0.01, 0.01, 0.1],
            [0.39, 0.39, 0.01, 0.01, 0.2],
            [0.01, 0.01, 0.67, 0.01, 0.3],
            [0.01, 0.17, 0.001, 0.001, 0.818],
        ]
    )
    scene = DecoderOutput(shares.log(), 40 * torch.eye(4) - 20, torch.tensor([1.5, 1, 1, 0.5]))
    found = ObjectPostProcessor(named=(0, 1), name_thr=0.9, min_points=0)(scene, torch.arange(4))
    assert found.queries.tolist() == [0, 1, 2, 3]
    assert found.labels_3d.tolist() == [0, 3, 3, 1]
    assert found.scores_3d.tolist() == pytest.approx([0.9, 0.8, 0.7, 0.091], abs=1e-4)


@pytest.mark.parametrize(("limit", "members"), [(1, [1, 1, 1]), (0.5, [1, 1, 0]), (0.2, [1, 0, 0])])
def test_a_superpoint_that_looks_like_a_wall_joins_no_mask(limit, members):
    shares = torch.tensor([[0.9, 0.1], [0.7, 0.3], [0.1, 0.9]])
    seeds = Seeds(torch.tensor([0]), [1], torch.zeros(3, 3), shares.log())
    scene = DecoderOutput(shares[:1].log(), torch.full((1, 3), 20.0), torch.ones(1), seeds=seeds)
    found = ObjectPostProcessor(background_thr=limit, min_points=0)(scene, torch.arange(3))
    assert found.masks.members.tolist() == [members]
    assert found.scores_3d.tolist() == pytest.approx([0.9])


def test_each_name_has_its_own_threshold():
    shares = torch.tensor([[0.7, 0.1, 0.1, 0.1], [0.1, 0.7, 0.1, 0.1], [0.1, 0.1, 0.7, 0.1]])
    logits = torch.cat([shares.log(), torch.zeros(3, 1)], 1)
    assert ObjectPostProcessor((2, 0), (0.6, 0.8)).name(logits).tolist() == [3, 3, 2]
    assert ObjectPostProcessor((2, 0), (0.8, 0.6)).name(logits).tolist() == [0, 3, 3]
    with pytest.raises(ValueError, match="1 values for 2 named labels"):
        ObjectPostProcessor((2, 0), [0.6])


@pytest.mark.parametrize("label", [4, 32])
def test_the_names_of_a_model_with_more_classes_are_refused(label):
    with pytest.raises(InputError, match=f"the label {label}, and the model has 4 classes"):
        ObjectPostProcessor((1, label)).name(torch.zeros(3, 5))


def test_a_mask_scores_by_how_far_its_seeds_agree_with_it():
    members = torch.tensor([[1, 1, 0, 0], [0, 1, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
    fine = torch.repeat_interleave(torch.tensor([1, 4, 9, 16]))  # They weigh 1, 2, 3 and 4.
    seeds = Seeds(torch.tensor([0, 1, 2, 2]), [4], torch.zeros(4, 3), None)
    logits = torch.tensor([[0.64, 0.36]] * 4).log()
    scene = DecoderOutput(logits, 40.0 * members - 20, torch.ones(4), seeds=seeds)
    # The first two have an IoU of 1/3. No query starts in the third, and the last is empty.
    expected = [(1 + 2 / 3) / (1 + 2), 2 / (2 + 3 + 3), 0, 0]
    assert seed_agreement(scene, fine).tolist() == pytest.approx(expected, abs=1e-5)
    found = TopKPostProcessor(min_points=0, agreement=True)(scene, fine)
    assert found.scores_3d.tolist() == pytest.approx([0.8 * expected[0] ** 0.5, 0.4], abs=1e-5)
    with pytest.raises(ValueError, match="needs seeded queries"):
        seed_agreement(DecoderOutput(logits, members, torch.ones(4)), fine)
