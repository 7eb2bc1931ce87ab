import numpy as np
import pytest
from mmengine import Config
from mmengine.registry import RUNNERS
from mmengine.visualization import Visualizer
from PIL import Image


@pytest.fixture
def make_runner(fitted, tmp_path):
    def make(back_ends, **hook):
        cfg = Config.fromfile(fitted[0])
        cfg.update(work_dir=str(tmp_path), load_from=str(fitted[1]), experiment_name=tmp_path.name)
        cfg.default_hooks.visualization.update(hook)
        # Without a folder, mmengine's visualizer has no back end.
        cfg.visualizer = dict(type="Visualizer", name=tmp_path.name, vis_backends=back_ends)
        runner = RUNNERS.build(cfg)
        if not back_ends:
            runner.visualizer = Visualizer()
        return runner

    return make


def test_each_validation_sends_one_picture_of_three_panels(make_runner, tmp_path):
    runner = make_runner([dict(type="LocalVisBackend")])
    for _ in range(2):
        runner.val()
        (path,) = tmp_path.rglob("*.png")
        with Image.open(path) as picture:
            assert picture.width == 3 * 720
        assert path.name == "val_room_train_00000_0.png"
        path.unlink()


def test_show_dir_replaces_no_scan_that_has_a_scene_s_name(make_runner, tmp_path):
    scan = tmp_path / "room_train_00000.ply"
    scan.write_text("Mine")
    make_runner([], draw=True, test_out_dir=str(tmp_path), interval=3).test()
    assert scan.read_text() == "Mine"
    assert len(list(tmp_path.glob("room_train_00000_tested.*"))) == 5


def test_show_dir_writes_what_segment_does(make_runner, inferencer, rooms, tmp_path):
    shown = tmp_path / "shown"
    make_runner([], draw=True, test_out_dir=str(shown), interval=2, vis_task="lidar_seg").test()
    scenes = ["room_train_00000", "room_train_00002"]
    endings = ".html", ".json", ".npz", ".ply", ".png", "_plans"
    names = sorted(path.name for path in shown.glob("[!.]*"))
    assert names == [s + e for s in scenes for e in endings]
    (result,) = inferencer(rooms / "points/room_train_00002.bin")["predictions"]
    saved = np.load(shown / "room_train_00002.npz")
    assert len(result) >= 8
    # Rounding can swap two objects of nearly equal score.
    ids = np.array([saved["instance"][result.instance == i][0] for i in range(len(result))] + [-1])
    np.testing.assert_array_equal(saved["instance"], ids[result.instance])
    for name in ("label", "box", "score"):
        np.testing.assert_allclose(saved[name][ids[:-1]], getattr(result, name), atol=1e-3)
