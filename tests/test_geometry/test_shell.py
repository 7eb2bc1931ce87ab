import numpy as np
import pytest
import torch

from msta3d.geometry.shell import find_shell

CLASSES = ("chair", "door")
CHAIR, DOOR, WALL = 0, 1, 3
# Upright squares side by side: how far each stands out from the first, its likeliest label besides
# "chair" with its probability, and whether it is a part of the building.
SQUARES = [
    (0.0, WALL, 0.99, True),
    (0.0, WALL, 0.99, True),
    (0.03, WALL, 0.6, True),
    (0.4, WALL, 0.9, False),  # A cupboard's front.
    (-0.15, DOOR, 0.6, True),
    (0.4, DOOR, 0.6, False),
    (0.0, WALL, 0.4, True),
    (0.04, WALL, 0.4, False),  # A picture.
    (0.0, WALL, 0.1, False),
]


def shell_of(squares):
    fine = np.arange(len(squares)).repeat([8000] + [500] * (len(squares) - 1))
    xyz = np.random.default_rng(0).random((len(fine), 3)) * (1, 0, 2)
    xyz += np.c_[fine > 0, np.array([square[0] for square in squares])[fine], 0 * fine]
    probs = torch.zeros(len(squares), len(CLASSES) + 4)
    for row, (_, label, probability, _) in zip(probs, squares, strict=True):
        row[CHAIR], row[label] = 1 - probability, probability
    return find_shell(probs, CLASSES, xyz, fine)


def test_what_is_doubtful_must_lie_in_a_plane_of_what_is_sure():
    shell = shell_of(SQUARES)
    assert shell.built_in.tolist() == [square[3] for square in SQUARES]
    assert shell.structure.tolist() == [0, 0, 0, 0, -1, -1, -1, -1, -1]


@pytest.mark.parametrize(
    "squares",
    [
        [(0, WALL, 0.7, True), (0, WALL, 0.6, True), (0.4, WALL, 0.6, False)],
        [(0, WALL, 1.0, True)],
        [(0, WALL, 0.3, False)],
    ],
)
def test_a_model_that_is_never_sure_always_sure_or_sees_no_wall(squares):
    assert shell_of(squares).built_in.tolist() == [square[3] for square in squares]


def test_too_few_points_for_a_plane():
    probs = torch.tensor([[0, 0, 0, 1, 0, 0], [0.4, 0, 0, 0.6, 0, 0]])
    shell = find_shell(probs, CLASSES, np.eye(3), np.array([0, 0, 1]))
    assert shell.built_in.tolist() == [True, False]
    assert find_shell(None, CLASSES, np.eye(3), np.zeros(3, int)) is None
