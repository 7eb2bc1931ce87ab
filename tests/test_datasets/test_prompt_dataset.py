import json

import numpy as np
import pytest
from mmdet3d.registry import DATASETS

from msta3d.structures.errors import InputError
from msta3d.synthetic.language.wording import NAMES


def dataset(cfg, split="train", **settings):
    np.random.seed(0)
    return DATASETS.build({**cfg[f"{split}_dataloader"].dataset, **settings})


def raw_class(rescans, sample, row):
    """Look up an object's class in the files."""
    name = sample.lidar_path.rpartition("points")[2].lstrip("/\\")
    ids, raw = (np.fromfile(rescans / f"{k}_mask" / name, int) for k in ("instance", "semantic"))
    return raw[ids == sample.gt_instances_3d.ids[row].item()][0]


def test_a_name_picks_out_just_the_objects_of_its_class(prompted_config, rescans):
    rooms, hits = dataset(prompted_config(), tasks=dict(names=1)), 0
    for sample in (scan["data_samples"] for scan in rooms[0]):
        for row, wanted in enumerate(sample.prompt.targets.T.tolist()):
            names = NAMES.get(raw_class(rescans, sample, row), ())
            assert wanted == [text in names for text in sample.prompt.texts]
            hits += sum(wanted)
    assert hits


def test_each_class_of_the_starter_is_among_the_words_for_its_objects(prompted_config):
    rooms = dataset(prompted_config())
    *classes, last = rooms.metainfo["classes"]
    assert last == "object" and len(classes) == 33
    words = {rooms.scenes.seg_label_mapping[raw]: names for raw, names in rooms.names.items()}
    assert all(name in words[label] for label, name in enumerate(classes))


def test_an_example_from_the_other_scan_picks_out_the_same_object(prompted_config, rescans):
    first, second = (s["data_samples"] for s in dataset(prompted_config(), tasks=dict(like=1))[0])
    assert first.lidar_path != second.lidar_path and first.prompt.targets.any()
    for request, row in first.prompt.targets.nonzero().tolist():
        marked = first.prompt.marks[request] > 0
        (source,) = (second.gt_instances_3d.superpoint_masks == marked).all(1).nonzero()
        assert raw_class(rescans, second, source) == raw_class(rescans, first, row)


def test_a_file_of_rescans_orders_the_scans_and_links_their_ids(prompted_config, tmp_path):
    scans = [dict(scan="room_val_00000_02", ids={"1": 70}), "room_val_00000_00"]
    (tmp_path / "rescans.json").write_text(json.dumps(dict(rooms=[scans])))
    rooms = dataset(prompted_config(), "val", rescans=str(tmp_path / "rescans.json"))
    assert rooms.rooms == [[2, 0], [1]]
    listed, plain = (rooms._load(row, 0).lasting(np.array([-1, 1, 2])) for row in (2, 0))
    assert plain.tolist() == [-1, 1, 2] and listed[:2].tolist() == [-1, 70] and listed[2] > 2**31


def test_sentences_of_left_and_right_are_never_mirrored(prompted_config, tmp_path):
    record = dict(scene_id="room_train_00000_00", object_id=0, description="the Left one")
    (tmp_path / "refer.json").write_text(json.dumps([record]))
    cfg = prompted_config("prompted_unet_1xb2-stage2_scannet")
    steps = cfg.train_dataloader.dataset.pipeline
    for extra in ([], [dict(type="RandomLinearMap")]):
        pipeline = [*steps[:-1], *extra, steps[-1]]
        rooms = dataset(cfg, sentences=str(tmp_path / "refer.json"), pipeline=pipeline)
        assert any("Left" in s["text"] for s in rooms.infos[0]["sentences"]) == (not extra)


@pytest.mark.parametrize(
    ("scan", "message"),
    [("other", "names no scan of this split"), ("room_val_00000_00", "object 999")],
)
def test_sentences_that_do_not_fit_the_scans_are_refused(prompted_config, tmp_path, scan, message):
    record = dict(scene_id=scan, object_id=999, description="it")
    (tmp_path / "refer.json").write_text(json.dumps([record]))
    with pytest.raises(InputError, match=message):
        dataset(prompted_config(), "val", sentences=str(tmp_path / "refer.json"))[0]
