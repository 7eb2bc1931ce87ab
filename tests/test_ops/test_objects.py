import numpy as np
import pytest
import torch
from mmengine.structures import InstanceData

from msta3d.ops.objects import Shell, superpoint_structure, to_segmentation
from msta3d.structures.masks import SuperpointMasks


@pytest.mark.parametrize(
    ("classes", "labels", "expected"),
    [
        (("bed", "door"), [0, 1, 2, 3, 4, 5], [-1, -1, -1, 0, 1, 2]),
        (("ceiling", "floor", "wall", "beam"), [0, 1, 2, 3], [2, 1, 0, -1]),
        (("pallet", "Floor"), [0, 1], [-1, 1]),
    ],
)
def test_structure_is_found_after_the_classes_or_among_them(classes, labels, expected):
    probs = torch.eye(len(classes) + 4)[labels]
    assert superpoint_structure(probs, classes).tolist() == expected


def test_a_wall_has_to_outweigh_all_other_labels_together():
    probs = torch.tensor([[0.3, 0.3, 0, 0.4, 0, 0], [0.4, 0, 0, 0.25, 0, 0.35]])
    assert superpoint_structure(probs, ("door", "cabinet")).tolist() == [-1, 2]


def test_names_of_an_open_vocabulary_are_not_the_heads_labels():
    assert superpoint_structure(torch.eye(6), ("wall",)).tolist() == [-1, -1, -1, 0, 1, 2]


def test_structure_that_was_never_taught_is_unknown():
    assert superpoint_structure(None, ("bed",)) is None
    assert superpoint_structure(torch.tensor([[1.0, 0, 0, 0, 0]]), ("bed",)) is None
    assert superpoint_structure(torch.tensor([[0.9, 0, 0.1, 0, 0]]), ("bed",)).tolist() == [-1]


def test_points_in_kept_objects_or_without_a_superpoint_are_no_structure():
    objects = InstanceData(
        masks=SuperpointMasks(torch.eye(2, 3, dtype=torch.bool), torch.arange(3)),
        labels_3d=torch.zeros(2, dtype=torch.long),
        scores_3d=torch.tensor([0.9, 0.1]),
    )
    fine, structure = np.array([2, -1, 0, 1, 0]), np.int8([0, 1, 2])
    points = np.zeros((5, 3)), np.c_[fine, fine]
    result = to_segmentation(objects, ("bed",), *points, 0.3, shell=Shell(structure, structure > 0))
    assert result.structure.tolist() == [2, -1, -1, 1, -1]

    faces = np.array([[0, 0, 1], [1, 2, 2], [1, 1, -1], [-1, -1, 0]])
    known = dict(shell=Shell(np.int8([-1, -1, 2]), np.ones(3, bool)), faces=faces)
    result = to_segmentation(objects, ("bed",), *points, 0.3, **known)
    assert result.structure.tolist() == [2, -1, -1, -1, -1]
    assert result.built_in.tolist() == [True, False, True, True, True]
    assert result.face_instance.tolist() == [0, -1, -1, -1]
    assert result.on_faces(faces).building.tolist() == [3, 2, 3, -1]
