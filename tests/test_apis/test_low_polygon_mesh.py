import numpy as np
import pytest

from fixtures.box_room import AREA, HEIGHT, box_room
from msta3d import MSTA3DInferencer


@pytest.mark.parametrize("passes", [1, 2])
def test_a_face_is_labelled_by_its_middle_and_not_by_its_corners(passes):
    scan, _, kinds = box_room(mesh=True)
    (result,) = MSTA3DInferencer()(scan, unit="m", up="z", passes=passes)["predictions"]
    faces, kinds = result.on_faces(scan.faces), kinds[scan.faces[:, 0]]
    # All corners of the ceiling are corners of walls too.
    for part, kind in enumerate(("wall", "floor", "ceiling")):
        assert np.mean(faces.building[kinds == kind] == part) > 0.7
    assert np.mean(faces.building[kinds == "table"] < 0) > 0.7
    assert result.floor_area == pytest.approx([AREA], rel=0.1)
    assert result.ceiling_height == pytest.approx([HEIGHT], abs=0.01)
