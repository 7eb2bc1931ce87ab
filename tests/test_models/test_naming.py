from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from msta3d.apis.object_namer import ObjectNamer
from msta3d.models.naming.evidence import measure_extents
from msta3d.models.naming.name_odds import give_names, name_probabilities, needs_pictures
from msta3d.structures.kinds import kind_of, kinds
from msta3d.structures.label_sets import label_set, semantic_classes
from msta3d.structures.naming import Naming
from msta3d.synthetic.varied.room import generate_varied_room

CLASSES = semantic_classes(label_set("starter").classes)
LOOKS = ("kiln", "armchair", "red chair", "blue chair")
# Each of `LOOKS` has an axis of its own, and all other names share the last.
ENCODER = SimpleNamespace(
    scale=20, encode_names=lambda names: torch.eye(5)[[[*LOOKS, n].index(n) for n in names]]
)


def objects(*rows):
    """Each row holds a class of the starter, an extent, and what the pictures show."""
    shapes, extents, looks = zip(*rows, strict=True)
    return replace(
        Naming.of_extents(np.array(extents)),
        shape=np.eye(len(CLASSES))[[CLASSES.index(name) for name in shapes]],
        shape_classes=np.array(CLASSES),
        vectors=np.array([[look == own for own in (*LOOKS, "other")] for look in looks], float),
    )


def given(naming, names, encoder=None):
    return [names[k] if k >= 0 else None for k in give_names(naming, names, encoder).label]


def test_the_kinds_fit_together():
    names = [name for kind in kinds() for name in (kind.name, *kind.also)]
    assert len(names) == len(set(names))
    assert {kind.under for kind in kinds()} <= {"", *(kind.name for kind in kinds())}
    assert {name for kind in kinds() for name in kind.shapes} == {*CLASSES} - {"void"}
    assert all(0 <= low < high for kind in kinds() for low, high in kind.ranges)
    vague = {"furniture", "object", "structure", "otherfurniture", "beam", "clutter"}
    for benchmark in ("scannet", "scannet200", "s3dis", "starter"):
        assert all(kind_of(name)[0] >= 0 for name in {*label_set(benchmark).classes} - vague)


@pytest.mark.parametrize(
    "name, kind, further",
    [
        ("Couches", "sofa", False),
        ("night_stand", "nightstand", False),
        ("shower curtain", "shower curtain", False),
        ("old coffee tables", "coffee table", True),
        ("cup on table", "cup", True),
        ("chest of drawers", "dresser", False),
        ("chair leg", None, False),
        ("?", None, False),
    ],
)
def test_a_name_is_known_by_its_last_words(name, kind, further):
    index, found = kind_of(name)
    assert (kinds()[index].name if index >= 0 else None, found) == (kind, further)


def test_extents_count_from_the_floor_whatever_the_heading():
    box = np.random.default_rng(0).random((4000, 3)) * (1.2, 0.4, 0.3)
    xyz = box @ [[0.6, 0.8, 0], [-0.8, 0.6, 0], [0, 0, 1]] + (5, 5, 4)
    extent = measure_extents(xyz, xyz[:, 2] - 3, np.ones(4000, int), 3)
    np.testing.assert_allclose(extent, [[0] * 4, [1.2, 0.4, 0.3, 1], [0] * 4], atol=0.02)


def test_size_tells_apart_what_has_one_shape():
    naming = objects(("screen", (1.3, 0.1, 0.8, 1.2), ""), ("screen", (0.5, 0.2, 0.4, 0.75), ""))
    assert given(naming, ["tv", "monitor", "bed"]) == ["tv", "monitor"]
    assert given(naming, ["bed"]) == [None, None]


def test_the_narrowest_likely_name_is_given():
    naming = objects(*[("chair", (0.7, 0.6, 0.9, 0), look) for look in LOOKS[1:]])
    assert given(naming, ["chair"], ENCODER) == ["chair"] * 3
    assert given(naming, ["chair", "armchair"], ENCODER) == ["armchair", "chair", "chair"]
    assert given(naming, ["blue chair", "red chair"], ENCODER)[1:] == ["red chair", "blue chair"]


def test_a_name_outside_the_kinds_loses_nothing_by_shape_and_size():
    naming = objects(*[("refrigerator", (0.7, 0.7, 1.8, 0), look) for look in ("kiln", "other")])
    names, pictures = ["refrigerator", "kiln"], replace(naming, shape=None, extent=None)
    both, alone = (name_probabilities(known, names, ENCODER) for known in (naming, pictures))
    np.testing.assert_allclose(both[:, 1], alone[:, 1])
    assert given(naming, names, ENCODER) == ["kiln", "refrigerator"]
    assert given(pictures, names, ENCODER) == ["kiln", None]


def test_pictures_alone_can_name_what_an_earlier_release_stored():
    stored = replace(objects(("chair", (1, 1, 1, 0), "armchair")), shape=None, extent=None)
    assert given(stored, ["armchair", "bed"], ENCODER) == ["armchair"]


def test_a_doubtful_mask_gets_no_name():
    naming = objects(*[("bed", (2, 1.5, 0.6, 0), "")] * 2)
    assert given(replace(naming, mask_score=np.array([0.9, 0.3])), ["bed"]) == ["bed", None]


def test_a_purpose_fits_the_kinds_that_serve_it():
    naming = objects(("toilet", (0.7, 0.4, 0.7, 0), ""), ("sofa", (2, 0.9, 0.8, 0), ""))
    probs = name_probabilities(naming, ["Something to sit on.", "somewhere to store clothes"])
    assert probs[1, 0] > 0.9 and np.delete(probs, 2).max() < 0.1


def test_a_class_of_a_users_model_is_named_without_pictures():
    naming = objects(("bed", (2, 1, 0.5, 0), ""), ("box", (0.5, 0.4, 0.3, 0.8), ""))
    classes = [dict(bed="Berth", box="printer").get(name, name) for name in CLASSES]
    naming, names = replace(naming, shape_classes=np.array(classes)), ["berth", "printer", "kiln"]
    assert given(naming, names) == names[:2]
    asked = [*names, "toaster", "couch"]
    assert [needs_pictures(name, naming) for name in asked] == [False, False, True, True, False]


def test_what_a_model_has_no_class_for_gets_none_of_its_names():
    naming = objects(*[("table", (1, 0.6, 0.7, 0), "")] * 2)
    shape = np.array([[0.02, 0.98], [0.9, 0.1]])
    naming = replace(naming, shape=shape, shape_classes=np.array(["table", "void"]))
    assert given(naming, ["table"]) == [None, "table"] and needs_pictures("chair", naming)


def test_true_masks_are_named_without_pictures(plugin):
    scan, starter = generate_varied_room(3), label_set("starter")
    ids = scan.fields["instance"].astype(int)
    ids[~np.isin(scan.fields["semantic"], starter.class_ids[:17])] = -1
    truth = [scan.fields["semantic"][ids == row][0] for row in np.unique(ids[ids >= 0])]
    namer = ObjectNamer(views=0, device="cpu")
    probs = namer(scan, ids, starter.classes[:17]).naming.probs
    assert len(set(truth)) > 3
    assert (np.take(starter.class_ids, probs.argmax(1)) == truth).mean() > 0.7
