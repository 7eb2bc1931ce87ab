"""Walls, floors and ceilings in results, from a head that is set by hand."""

import numpy as np
import pytest
import torch

from msta3d import PromptedInferencer
from msta3d.fileio.results import read_segmentation
from msta3d.synthetic.room import generate_room


@pytest.fixture(scope="module")
def finder():
    finder = PromptedInferencer(device="cpu")
    finder.model.heads[
        "semantic"
    ].structure_thr = 1  # Else a head that sees only floor leaves none.
    return finder


@pytest.fixture(scope="module")
def room():
    scan = generate_room(3)
    return np.c_[scan.xyz, scan.rgb][::2]


def show_only(finder, *labels):
    """Leave the head no other labels than these."""
    seen = finder.model.semantic.seen
    seen[:] = 0
    seen[list(labels)] = 1


def test_every_command_gives_the_heads_structure_outside_its_objects(finder, room, tmp_path):
    show_only(finder, len(finder.classes) + 2)
    scan = np.r_[room, np.full((1, 6), np.nan)]
    output = finder(scan, out_dir=tmp_path)
    results = [*output["predictions"], read_segmentation(output["visualization"][0][0])]
    encoded = finder.encode(scan)
    results.append(finder.find(encoded, mask=results[0].instance == 0))
    results += [result for result, _ in finder.track([encoded, encoded])]
    for result in results:
        assert len(result) and result.structure[-1] == -1
        assert (result.structure == np.where(result.instance < 0, 1, -1))[:-1].mean() > 0.999
    (sample,) = finder(scan, return_datasamples=True)["predictions"]
    assert torch.equal(sample.pred_pts_seg.structure, torch.from_numpy(results[0].structure))


@pytest.mark.parametrize("labels", [(), (0, 1)])
def test_a_head_that_was_not_taught_them_leaves_them_unknown(finder, room, labels, tmp_path):
    show_only(finder, *labels)
    output = finder(room, out_dir=tmp_path)
    assert output["predictions"][0].structure is None and finder.find(room).structure is None
    with np.load(output["visualization"][0][0]) as arrays:
        assert "structure" not in arrays and arrays["format_version"] == 4
