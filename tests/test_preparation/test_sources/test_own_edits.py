"""Results that were corrected with `msta3d edit`, as training data."""

from base64 import b64encode
from contextlib import contextmanager

import numpy as np
import pytest
from mmdet3d.registry import DATASETS

from msta3d.editor.session import open_session
from msta3d.export.export import Export
from msta3d.export.result_folder import ResultFolder
from msta3d.fileio.scans import read_scan
from msta3d.preparation.sources.own_splits import _draw_validation
from msta3d.structures.frame import Frame
from msta3d.structures.segmentation import FIRST_OBJECT, Segmentation

FRAME = Frame(0.001, (0, 1, 0))


@pytest.fixture
def prepare(run, source, out):
    return lambda *options, **kwargs: run("prepare", "custom", source, out.root, *options, **kwargs)


@pytest.fixture
def editor(source, furnished, write_ply, tmp_path, monkeypatch):
    """Opens a result in which the bed is a "sofa", the chairs are right, and so is the floor."""
    monkeypatch.setattr("msta3d.fileio.places.user_cache_path", lambda _: tmp_path / "cache")
    write_ply(file := source / "scans/room.ply", FRAME.to_file(furnished.xyz), furnished.rgb)
    scan, bed, chairs = read_scan(file), furnished.semantic == 4, furnished.semantic == 5
    instance = np.where(bed, 0, -1).astype(np.int32)
    instance[chairs] = 1 + np.unique(furnished.instance[chairs], return_inverse=True)[1]
    label, structure = np.arange(instance.max() + 1).clip(max=1), (furnished.semantic == 2) * 2 - 1
    score, box = np.full(len(label), 0.9, "f4"), scan.boxes(instance, len(label))
    found = Segmentation(
        instance, label, score, box, ("sofa", "chair"), frame=FRAME, structure=structure
    )
    path = ResultFolder(source / "results").write(Export(scan, found, file))[0]

    @contextmanager
    def editor(save=True):
        with open_session(path, None, file) as session:
            yield lambda action, **values: session.act(action, session.view.version, **values)
            if save:
                session.save()

    return editor


@pytest.fixture
def partly(editor, furnished):
    """The bed is renamed and confirmed, and the walls are painted."""
    walls = b64encode(np.packbits(furnished.semantic == 1, bitorder="little")).decode()
    with editor() as act:
        act("rename", chosen=[FIRST_OBJECT], name="Hospital bed")
        act("confirm", chosen=[FIRST_OBJECT])
        act("paint", points=walls, kind="wall")


def raw_labels(out, furnished):
    """Return the true class of each prepared point, and its stored class id and instance."""
    rows = out.rows("results_room", FRAME.to_file(furnished.xyz))
    assert np.allclose(out.points("results_room")[:, 3:], furnished.rgb[rows])
    stored = (out.ids(f"{part}_mask", "results_room") for part in ("semantic", "instance"))
    return furnished.semantic[rows], *stored


@pytest.mark.parametrize("options", [[], ["--with-results"]])
def test_only_what_was_confirmed_is_a_label(partly, prepare, out, furnished, options):
    printed = prepare(*options)
    chairs = len(np.unique(furnished.instance[furnished.semantic == 5]))
    assert f"neither taught nor scored: results_room ({chairs})" in printed
    assert out.names("custom_infos_train") == ["results_room"]
    truth, semantic, instance = raw_labels(out, furnished)
    labels = out.config().metainfo
    bed, wall = labels.class_ids[labels.classes.index("Hospital bed")], labels.structure_ids.wall
    assert (semantic == np.select([truth == 4, truth == 1], [bed, wall], 0)).all()
    assert (instance == np.select([truth == 4, truth == 1], [1, 0], -2)).all()
    assert wall in labels.non_object_ids and wall not in labels.class_ids


def test_the_rest_reaches_the_model_as_unchecked(partly, prepare, out, furnished, plugin):
    prepare()
    dataset = DATASETS.build(out.config().val_dataloader.dataset)
    sample, truth = dataset[0]["data_samples"], raw_labels(out, furnished)[0]
    unchecked = sample.gt_instances_3d.unchecked[sample.superpoints.fine].numpy()
    assert len(sample.gt_instances_3d) == 1 and (unchecked == ~np.isin(truth, (1, 4))).mean() > 0.95
    labels = sample.superpoint_labels[sample.superpoints.fine].numpy()
    assert (labels[truth == 1] == len(dataset.metainfo["classes"]) + 1).mean() > 0.95


def test_confirming_all_leaves_nothing_unchecked(editor, prepare, out, furnished):
    with editor() as act:
        act("confirm_all")
    assert "not confirmed" not in prepare("--classes", "chair=seat")
    truth, semantic, instance = raw_labels(out, furnished)
    assert out.config().metainfo.classes == ["seat"] and instance.min() == 0
    floor = out.config().metainfo.structure_ids.floor
    assert (semantic == np.select([truth == 5, truth == 2], [1, floor], 0)).all()


def test_steps_that_are_not_saved_are_named(editor, prepare):
    with editor(save=False) as act:
        act("confirm_all")
    assert "until `msta3d edit` has saved them: results/room.npz" in prepare(code=1)


def test_a_result_in_which_nothing_is_confirmed_teaches_nothing(editor, prepare):
    with editor() as act:
        act("rename", chosen=[FIRST_OBJECT], name="bed")
    assert "no object is confirmed. In `msta3d edit`" in prepare("--with-results", code=1)


@pytest.mark.parametrize("named", ["hall", "yard"])
def test_the_only_room_with_a_new_name_is_trained_on(named):
    rooms = dict(hall={"desk"}, yard={"desk"}) | {named: {"desk", "kiln"}}
    assert _draw_validation(rooms, 0.2, {}) == rooms.keys() - {named}
