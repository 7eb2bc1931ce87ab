"""`stored/prepared-v1` is what the first release's `prepare custom` made of `labelled_part`.

Its config is left out, since that holds the paths of the machine.
"""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from msta3d.preparation.folder import digest
from msta3d.synthetic.room import generate_room

STORED = Path(__file__).parents[1] / "stored/prepared-v1"
PARTS = ("points", "semantic_mask", "instance_mask", "super_points", "super_points_coarse")
OPTIONS = "--classes", "2=floor,5=chair", "--scale", 1, "--up", "z"


def labelled_part():
    """Return the arrays of the 1,200 points around a chair."""
    room = generate_room(3)
    centre = room.xyz[room.fields["semantic"] == 5][0]
    rows = np.sort(np.linalg.norm(room.xyz - centre, axis=1).argsort()[:1200])
    return {k: v[rows] for k, v in dict(room.fields, xyz=room.xyz, rgb=room.rgb).items()}


@pytest.fixture
def stored(source, out):
    """A copy in which, as in many a copy, the scene's files are newer than their record."""
    np.savez(source / "room.npz", **labelled_part())
    shutil.copytree(STORED, out.root)
    os.utime(out.root / ".msta3d/room.json", (0, 0))
    (out.root / "config.py").write_text("# As it was written.")
    (out.root / f".msta3d/{digest(b'# As it was written.')}.written").touch()
    return out.root


def test_it_opens_for_training(plugin):
    from mmdet3d.registry import DATASETS
    from mmengine import Config

    from msta3d.apis.configs import config_path

    config = Config.fromfile(config_path("msta3d-plus_pyramid_1xb1-finetune_custom"))
    own = dict(data_root=str(STORED), ann_file="custom_infos_train.pkl", label_set=None)
    own["metainfo"] = dict(classes=["floor", "chair"], class_ids=[1, 2])
    sample = DATASETS.build({**config.val_dataloader.dataset, **own})[0]
    points = np.fromfile(STORED / "points/room.bin", "<f4").reshape(-1, 6)
    found = sample["inputs"]["points"][:, :3].numpy() + sample["data_samples"].center
    assert np.allclose(found, points[:, :3], atol=1e-5)
    assert sample["data_samples"].gt_instances_3d.labels_3d.bincount().tolist() == [1, 1]


def test_it_is_out_of_date_and_is_prepared_again(run, source, stored, checksums, tmp_path):
    printed = run("prepare", "custom", source, stored, *OPTIONS)
    assert "1 written" in printed and "edited" not in printed
    run("prepare", "custom", source, tmp_path / "fresh", *OPTIONS)
    assert checksums(stored) == checksums(tmp_path / "fresh")
    assert not list(stored.glob(".msta3d/*.written"))


@pytest.mark.parametrize("part", PARTS)
def test_an_edit_from_before_the_upgrade_stays(run, source, stored, part):
    file = stored / part / "room.bin"
    edited = np.fromfile(file, "<i8")
    edited[:50] = edited[-1] + 1
    edited.tofile(file)
    (stored / "config.py").write_text("# Edited.")
    assert "is in the way" in run("prepare", "custom", source, stored, *OPTIONS, code=1)
    assert file.read_bytes() == edited.tobytes()
    assert (stored / "config.py").read_text() == "# Edited."
