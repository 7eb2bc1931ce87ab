import json
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from mmengine import Config
from mmengine.registry import RUNNERS
from scipy.spatial.transform import Rotation

from measures.mask_scores import TAKEN, measures, tally
from msta3d import MSTA3DInferencer, PromptedInferencer
from msta3d.apis.configs import config_path
from msta3d.apis.prepare import prepare_custom
from msta3d.cli.main import main
from msta3d.fileio.checkpoint import description, read_checkpoint, shipped_weights, to_plain
from msta3d.fileio.scans import read_scan
from msta3d.kernels.sparse_conv.cpu_kernels import INT16
from msta3d.structures.errors import InputError, Notice
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room
from msta3d.synthetic.varied.room import generate_varied_room


@pytest.fixture(scope="module")
def starter():
    return MSTA3DInferencer(device="cpu")


@pytest.fixture(scope="module")
def unseen():
    return [generate_varied_room(seed) for seed in range(4)]


def scores(starter, scans, shown=None):
    results = starter(shown or scans)["predictions"]
    found = measures(list(map(tally, scans, results)))
    return found["All objects, AP50"], found[TAKEN]


def test_int16_does_not_move_the_score(starter, unseen, monkeypatch):
    def run():
        results = starter(unseen, passes=1)["predictions"]
        return measures(list(map(tally, unseen, results))), results[0].score

    rounded, scores = run()
    monkeypatch.setattr(starter.model, "int16", False)
    exact, exact_scores = run()
    assert np.array_equal(scores, exact_scores) != INT16
    for key in ("All objects, AP50", "All objects, AP"):
        assert rounded[key] == pytest.approx(exact[key], abs=0.005)


def test_a_tilted_scan_is_levelled_for_segmenting_and_for_prompts(starter):
    xyz = Rotation.from_euler("x", 10, degrees=True).apply(generate_room(7).xyz)
    for run in (lambda scan: starter(scan)["predictions"][0], PromptedInferencer().find):
        with pytest.warns(Notice, match="input 0: took --up=.* slopes by 10 degrees"):
            assert run(Scan(xyz)).frame.up == pytest.approx((0, -0.174, 0.985), abs=0.01)


def test_the_weights_are_small_and_are_those_of_the_shipped_config():
    assert shipped_weights("starter").stat().st_size < 15e6
    assert sum(f.stat().st_size for f in shipped_weights("starter").parent.iterdir()) < 25e6
    cfg = Config.fromfile(config_path("msta3d-plus_pyramid_1xb1-starter_varied")).to_dict()
    stored = description(read_checkpoint("starter"))["config"]
    assert stored["model"] == json.loads(json.dumps(to_plain(cfg["model"])))
    assert "/" not in json.dumps(stored)


@pytest.mark.parametrize("colour", [True, False])
def test_it_finds_the_objects_of_new_rooms_and_leaves_walls_and_floors(starter, unseen, colour):
    ap50, walls = scores(starter, unseen, None if colour else [Scan(s.xyz) for s in unseen])
    assert ap50 > 0.6 and walls < 0.1


def test_it_does_so_on_real_scans(starter, real_data):
    scans = list(map(read_scan, sorted(real_data.glob("scannet_sampled/scene000[0-5]*.npz"))))
    ap50, walls = scores(starter, scans)
    assert ap50 > 0.35 and walls <= 0.1


def test_the_command_needs_no_checkpoint_and_a_file_of_that_name_is_not_taken(
    starter, unseen, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("starter").write_text("no weights")
    np.savez("room.npz", xyz=unseen[0].xyz, rgb=unseen[0].rgb)
    outcome = CliRunner().invoke(main, ["segment", "room.npz", "--out", "results", "--passes", "1"])
    assert outcome.exit_code == 0, outcome.output
    (expected,) = starter(unseen[0], passes=1)["predictions"]
    with np.load("results/room.npz") as saved:
        assert np.array_equal(saved["instance"], expected.instance)
    assert len(expected) > 5


def test_a_config_does_not_get_the_starters_weights():
    with pytest.raises(InputError, match="a config needs its checkpoint"):
        MSTA3DInferencer("msta3d_unet_1xb2-512e_scannet")


def test_own_data_fine_tunes_from_it_and_new_classes_start_as_objects(unseen, tmp_path):
    (tmp_path / "scans").mkdir()
    np.savez(tmp_path / "scans/room.npz", xyz=unseen[0].xyz, **unseen[0].fields)
    config = prepare_custom(
        tmp_path / "scans", tmp_path / "data", classes="40=valve,5=chair", workers=1
    )
    cfg = Config.fromfile(config)
    cfg.update(work_dir=str(tmp_path / "work"), log_level="ERROR")
    cfg.train_cfg.update(max_epochs=1)
    runner = RUNNERS.build(cfg)
    tuned, saved = runner.train().state_dict(), read_checkpoint("starter")
    names, classes = description(saved)["classes"], cfg.metainfo.classes
    rows = [names.index(dict(valve="object").get(name, name)) for name in classes] + [-1]
    labels = [*rows[:-1], names.index("object"), -3, -2, -1]  # Void starts as any other thing.
    del saved["state_dict"]["semantic.seen"]
    for key, value in saved["state_dict"].items():
        expected = value[rows] if "cls_head.2." in key else value
        expected = value[labels] if "semantic.2." in key else expected
        torch.testing.assert_close(tuned[key].cpu(), expected, atol=1e-3, rtol=0)
    assert any(not torch.equal(tuned[k], v) for k, v in saved["state_dict"].items() if "stem" in k)
