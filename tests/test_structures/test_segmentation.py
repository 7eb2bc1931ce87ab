from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from msta3d.export.outputs import write_outputs
from msta3d.fileio.results import read_segmentation
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.naming import Naming
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

RNG = np.random.default_rng(0)
XYZ = RNG.random((60, 3))


@pytest.fixture
def full(segmentation_of):
    """Five objects with every optional field."""
    rows = np.arange(5)
    naming = Naming(rows // 2 % 2, RNG.random((5, 2)), np.eye(5), "model", "hash", np.eye(5, 4))
    return segmentation_of(
        XYZ,
        np.arange(60) % 6 - 1,
        masks=csr_matrix(RNG.random((5, 60)) < 0.5),
        frame=Frame(0.01, (0, 1, 0)),
        ids=np.array([2, 3, 5, 7, 11]),
        naming=replace(naming, mask_score=rows / 7, point_label=np.arange(60) % 2),
        track=10 * rows,
        size=RNG.random((5, 3)),
        centre=RNG.random((5, 3)),
        heading=rows / 5,
        storey=rows // 2,
        fields=dict(heading=RNG.random((5, 2))),
        structure=np.where(np.arange(60) % 6, -1, np.arange(60) // 6 % 4 - 1),
    )


def describe(result, row):
    """All that is known of one object."""
    values = [result.instance == row, result.masks[row].toarray(), result.fields["heading"][row]]
    values += [getattr(result, name)[row] for name in ("label", "score", "box", "ids", "track")]
    values += [getattr(result, name)[row] for name in ("size", "centre", "heading", "storey")]
    values += [v[row] for v in vars(result.naming).values() if np.shape(v)[:1] == (len(result),)]
    return [np.ravel(value).tolist() for value in (*values, result.naming.point_label)]


@pytest.mark.parametrize(
    ("index", "rows"),
    [(np.arange(5) % 2 == 1, [1, 3]), ([4, 0], [4, 0]), (slice(3), [0, 1, 2]), (-1, [4]), ([], [])],
)
def test_selected_objects_keep_every_field_also_on_disk(full, tmp_path, index, rows):
    part = full[index]
    path = write_outputs(tmp_path, "a", Scan(XYZ), part)[0]
    for result in (part, read_segmentation(path)):
        assert [describe(result, i) for i in range(len(result))] == [
            describe(full, r) for r in rows
        ]
        assert ((result.instance == -1) == ~np.isin(full.instance, rows)).all()
        assert result.frame == full.frame and (result.structure == full.structure).all()


def test_it_can_be_looped_over_but_no_object_is_taken_twice(full):
    assert [one.track.item() for one in full] == [0, 10, 20, 30, 40]
    with pytest.raises(InputError, match="twice"):
        full[[1, 1]]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("score", np.ones(4)),
        ("box", np.ones((5, 3))),
        ("size", np.ones((5, 2))),
        ("instance", np.full(60, 5)),
        ("instance", np.zeros(60)),
        ("label", np.full(5, 2)),
        ("label", np.full(5, -2)),
        ("structure", np.full(59, 0)),
        ("structure", np.full(60, 3)),
        ("masks", csr_matrix((5, 59))),
        ("ids", np.array([1, 1, 2, 3, 4])),
        ("fields", dict(fields=np.ones(6))),
    ],
)
def test_fields_that_do_not_fit_are_refused(full, name, value):
    with pytest.raises(InputError, match=f"^{name} "):
        replace(full, **{name: value})


def test_what_belongs_to_the_building():
    # Objects: a door by name, one by most of its points, and a chair with one such point.
    result = Segmentation(
        instance=np.array([0, 1, 1, 1, 2, 2, -1, -1, -1, -1]),
        label=np.array([1, -1, 0]),
        score=np.ones(3),
        box=np.zeros((3, 6)),
        classes=("chair", "Door"),
        structure=np.array([-1] * 8 + [0, 2]),
        built_in=np.array([0, 1, 1, 0, 1, 0, 1, 0, 0, 1], bool),
    )
    assert result.building.tolist() == [3, 3, 3, 3, -1, -1, 3, -1, -1, 2]
    assert replace(result, built_in=None).building.tolist() == [3, *[-1] * 7, 0, 2]
    assert replace(result, structure=None).building is None
    faces = result.on_faces(np.array([[8, 4, 5], [3, 3, 4], [0, 9, 4], [4, 4, 1]]))
    assert faces.instance.tolist() == [2, 1, -1, 2] and faces.building.tolist() == [-1, 3, 2, -1]
