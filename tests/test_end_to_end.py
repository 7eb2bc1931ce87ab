"""Real `mim train` and `mim test`. Each call starts Python twice, so these are few."""

import json
import socket
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.registry import RUNNERS

from msta3d.apis.configs import config_path
from msta3d.apis.convert_checkpoint import convert_checkpoint
from msta3d.apis.prepare import prepare_scannet
from msta3d.fileio.infos import write_infos

pytestmark = pytest.mark.slow

PAPER = "msta3d_unet_1xb2-512e_scannet"


def mim(command, config, work_dir, *options):
    """Run mim in `work_dir`, and return the scores of a test."""
    work_dir.mkdir(exist_ok=True)
    line = [
        sys.executable,
        "-m",
        "mim",
        command,
        "mmdet3d",
        config,
        "--work-dir",
        work_dir,
        *options,
    ]
    result = subprocess.run(list(map(str, line)), capture_output=True, text=True, cwd=work_dir)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-5000:]
    return [json.loads(path.read_text()) for path in work_dir.glob("*/*.json")]


@pytest.fixture
def scores_without_mim(assert_truth_scores_one, quick_start, tmp_path):
    """Returns a function that tests a checkpoint in this process, and checks the evaluator."""

    def score(config, checkpoint):
        cfg = Config.fromfile(config)
        cfg.update(work_dir=str(tmp_path / "here"), load_from=str(checkpoint), log_level="ERROR")
        cfg.test_dataloader.num_workers = 0
        cfg.visualizer.vis_backends = []
        return assert_truth_scores_one(RUNNERS.build(cfg))

    return score


def two_ranks():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return "--launcher", "pytorch", "--gpus", 2, "--port", probe.getsockname()[1]


def test_an_outside_config_swaps_parts_trains_and_resumes(rooms, tmp_path):
    config = tmp_path / "mine.py"
    config.write_text(f"""
_base_ = [{str(rooms / "config.py")!r}]
model = dict(
    decoder=dict(regularizer=None),
    criterion=dict(loss_mask_score=dict(_delete_=True, type="mmdet.SmoothL1Loss")),
)
train_dataloader = dict(num_workers=1)
train_cfg = dict(max_epochs=1)
""")
    mim("train", config, tmp_path / "train")
    mim("train", config, tmp_path / "train", "--resume", "--cfg-options", "train_cfg.max_epochs=2")
    saved = torch.load(tmp_path / "train/epoch_2.pth", weights_only=True)
    assert saved["meta"]["iter"] == 6
    assert not [name for name in saved["state_dict"] if "regularizer" in name]


def test_mim_scores_as_the_runner_does_and_draws(fitted, scores_without_mim, tmp_path):
    show = "--show-dir", tmp_path / "pictures", "--task", "lidar_seg"
    (scores,) = mim("test", fitted[0], tmp_path / "test", "--checkpoint", fitted[1], *show)
    expected = scores_without_mim(*fitted)
    assert {key: scores[key] for key in expected} == pytest.approx(expected)
    assert scores["AP50"] > 0.5  # These are the rooms that it learned.
    assert len(list(tmp_path.glob("pictures/*.png"))) == 3


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="two ranks need no GPU or two")
def test_two_ranks_train_and_score_an_odd_number_of_scenes_as_one_does(rooms, tmp_path):
    config = tmp_path / "config.py"
    config.write_text(f"""
_base_ = [{str(rooms / "config.py")!r}]
train_cfg = dict(max_epochs=40, val_interval=40)
default_hooks = dict(checkpoint=dict(interval=40))
test_dataloader = dict(dataset=dict(ann_file="scannet_infos_train.pkl"))
""")
    mim("train", config, tmp_path / "train", *two_ranks())
    weights = "--checkpoint", tmp_path / "train/epoch_40.pth"
    (one,), (two,) = (
        mim("test", config, tmp_path / name, *weights, *options)
        for name, options in (("one", ()), ("two", two_ranks()))
    )
    assert one["AP25"] > 0
    assert [two[key] for key in ("AP", "AP50", "AP25")] == [
        one[key] for key in ("AP", "AP50", "AP25")
    ]


@pytest.mark.golden
def test_a_converted_checkpoint_submits_the_reference_predictions(
    golden_file, golden_model, tmp_path
):
    ref = dict(np.load(golden_file))
    state = {k[6:]: torch.from_numpy(v) for k, v in ref.items() if k.startswith("state.")}
    torch.save(dict(model=state), tmp_path / "theirs.pth")
    convert_checkpoint(tmp_path / "theirs.pth", tmp_path / "ours.pth")
    for folder, values in dict(
        points=np.c_[ref["scene0.xyz"], ref["scene0.rgb"]].astype(np.float32),
        super_points=ref["scene0.superpoints_h"].astype(np.int64),
        super_points_coarse=ref["scene0.superpoints_l"].astype(np.int64),
    ).items():
        (tmp_path / folder).mkdir()
        values.tofile(tmp_path / folder / "scene0707_00.bin")
    entry = dict(lidar_points=dict(num_pts_feats=6, lidar_path="scene0707_00.bin"), instances=[])
    write_infos(tmp_path / "scannet_infos_test.pkl", dict(metainfo={}, data_list=[entry]))
    ids = list(range(3, 3 + int(ref["config.num_classes"])))
    overrides = golden_model | {
        "test_dataloader.dataset": dict(
            data_root=str(tmp_path),
            label_set=None,
            metainfo=dict(classes=list(map(str, ids)), class_ids=ids),
        ),
        "test_evaluator.0.path": str(tmp_path / "upload.zip"),
    }
    cfg = Config.fromfile(config_path(f"{PAPER}-test"), import_custom_modules=False)
    cfg.merge_from_dict(overrides)
    cfg.dump(tmp_path / "config.py")
    mim("test", tmp_path / "config.py", tmp_path / "work", "--checkpoint", tmp_path / "ours.pth")

    with zipfile.ZipFile(tmp_path / "upload.zip") as archive:
        rows = [line.split() for line in archive.read("scene0707_00.txt").decode().splitlines()]
        masks = [np.array(archive.read(path).split(), int) for path, _, _ in rows]
    np.testing.assert_array_equal(masks, ref["infer.masks"])
    assert [int(label) - 3 for _, label, _ in rows] == ref["infer.labels"].tolist()
    np.testing.assert_allclose([float(score) for *_, score in rows], ref["infer.scores"], atol=1e-4)


def test_the_full_size_model_runs_on_a_real_scan(real_data, scores_without_mim, tmp_path):
    config = prepare_scannet(real_data / "scannet_raw", tmp_path / "data")
    mim("train", config, tmp_path / "train", "--cfg-options", "train_cfg.max_epochs=1")
    weights = torch.load(tmp_path / "train/epoch_1.pth", weights_only=True)
    assert weights["meta"]["iter"] == 1
    assert weights["state_dict"]["decoder.queries"].shape == (300, 256)
    (scores,) = mim(
        "test", config, tmp_path / "test", "--checkpoint", tmp_path / "train/epoch_1.pth"
    )
    expected = scores_without_mim(config, tmp_path / "train/epoch_1.pth")
    assert {key: scores[key] for key in expected} == pytest.approx(expected)


@pytest.mark.parametrize("scans", ["generated", "real"])
def test_stock_parts_train_and_test_our_model(scans, request, tmp_path):
    if scans == "real":
        raw = request.getfixturevalue("real_data") / "scannet_raw"
        root = prepare_scannet(raw, tmp_path / "data").parent
    else:
        root = request.getfixturevalue("rooms")
    config = config_path("msta3d_stock-parts_1xb1-quick_synthetic")
    options = ["--cfg-options", f"data_root={root}", "train_cfg.max_epochs=2"]
    options += [f"{s}_dataloader.dataset.ann_file=scannet_infos_train.pkl" for s in ("val", "test")]
    options += ["auto_scale_lr.base_batch_size=4"]
    mim("train", config, tmp_path / "train", "--auto-scale-lr", *options)
    file = tmp_path / "train/epoch_2.pth"
    (group,) = torch.load(file, weights_only=False)["optimizer"]["param_groups"]
    assert group["initial_lr"] == 5e-4 / 4
    (scores,) = mim("test", config, tmp_path / "test", "--checkpoint", file, *options)
    assert 0 <= scores["all_ap"] <= scores["all_ap_25%"] <= 1
