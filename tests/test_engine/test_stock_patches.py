import io
import json
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import numpy as np
import pytest
import torch
from mmcv.cnn import get_model_complexity_info
from mmdet3d.registry import DATASETS, METRICS, MODELS
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.evaluator import Evaluator
from mmengine.registry import RUNNERS
from PIL import Image

from msta3d.apis.configs import config_path
from msta3d.apis.load_model import load_model
from msta3d.apis.prepare import prepare_scannet
from msta3d.evaluation.overlaps import make_disjoint
from msta3d.structures.errors import InputError

pytestmark = pytest.mark.usefixtures("plugin", "quick_start")


@pytest.fixture
def start(tiny_config, tmp_path):
    """Returns a function that takes a run up to its first step, and returns its log."""

    def run(**overrides):
        name = uuid4().hex  # Runs of one name and second would share a logger.
        cfg = tiny_config(work_dir=str(tmp_path / name), experiment_name=name, **overrides)
        runner = RUNNERS.build(cfg)
        assert runner.train_loop.max_epochs
        runner.load_or_resume()
        torch.save(runner.model.state_dict(), tmp_path / "weights.pth")
        return Path(runner.logger.log_file).read_text()

    return run


@pytest.mark.parametrize("key", ["finetune_from", "backbone_from"])
def test_the_stock_runner_refuses_weights_that_it_would_ignore(start, key):
    with pytest.raises(InputError, match=f"Runner would ignore {key}"):
        start(runner_type="Runner", **{key: "no_such_file.pth"})


def test_the_stock_runner_reads_the_device_too(start):
    with pytest.raises(InputError, match="device is 'tpu'"):
        start(runner_type="Runner", **{"env_cfg.device": "tpu"})


@pytest.mark.parametrize("runner_type", ["mmdet3d.MSTA3DRunner", "Runner"])
def test_the_paper_s_recipe_warns_of_a_start_from_scratch(start, runner_type, tmp_path):
    settings = {"runner_type": runner_type, "model.pooling.backend": "torch"}
    log = start(**settings)
    assert "Starting weights: none" in log and ", torch in the pooling" in log
    assert "WARNING - Training from scratch, though this recipe starts from SSTNet's" in log
    weights = str(tmp_path / "weights.pth")
    log = start(**settings, load_from=weights, finetune_from="unused.pth")
    assert f"Starting weights: {weights} (load_from)" in log and "scratch" not in log


def test_a_run_s_first_lines_name_its_device_back_ends_and_weights(tiny_config, tmp_path):
    cfg = tiny_config(
        work_dir=str(tmp_path), backbone_from="sstnet.pth", experiment_name=uuid4().hex
    )
    cfg.model.backbone.backend = "torch"
    lines = Path(RUNNERS.build(cfg).logger.log_file).read_text().splitlines()
    device, back_ends, weights = lines[1:4]  # The first is mmengine's, on SyncBatchNorm.
    assert f"Device: {'cuda' if torch.cuda.is_available() else 'cpu'}" in device
    assert "Back ends: torch in the backbone, " in back_ends
    assert weights.endswith("Starting weights: sstnet.pth (backbone_from)")


@pytest.mark.parametrize("runner_type", ["mmdet3d.MSTA3DRunner", "Runner"])
def test_another_s_model_may_mean_anything_by_backend_and_pooling(runner_type, tmp_path):
    model = torch.nn.Module()
    model.backbone, model.pooling = torch.nn.Linear(1, 1), "max"
    model.backbone.backend = "torchsparse"
    torch.save(model.state_dict(), weights := tmp_path / "weights.pth")
    settings = dict(load_from=str(weights), default_scope="mmdet3d", experiment_name=uuid4().hex)
    runner = RUNNERS.get(runner_type)(model, str(tmp_path), **settings)
    runner.load_or_resume()
    assert "Back ends: none to choose" in Path(runner.logger.log_file).read_text()


def test_data_root_reaches_wrapped_datasets_and_gives_way_to_a_dataset_s_own():
    rooms = dict(type="SuperpointInstanceDataset", data_root="old")
    joined = dict(type="ConcatDataset", datasets=[rooms, dict(type="RepeatDataset", dataset=rooms)])
    cfg = Config(dict(train_dataloader=dict(dataset=joined), test_dataloader=dict(dataset=rooms)))
    cfg.merge_from_dict({"test_dataloader.dataset.data_root": "own", "data_root": 2024})
    first, second = cfg.train_dataloader.dataset.datasets
    assert first.data_root == second.dataset.data_root == "2024"
    assert cfg.test_dataloader.dataset.data_root == "own"
    with pytest.raises(InputError, match="set each"):
        cfg.merge_from_dict(dict(data_root="one"))


@pytest.mark.parametrize("scans", ["generated", "real"])
def test_the_stock_metric_equals_ours_on_masks_that_do_not_overlap(scans, request, tmp_path):
    if scans == "real":
        raw = request.getfixturevalue("real_data") / "scannet_raw"
        root = prepare_scannet(raw, tmp_path, workers=1).parent
    else:
        root = request.getfixturevalue("rooms")
    cfg = Config.fromfile(config_path("msta3d_stock-parts_1xb1-quick_synthetic"))
    cfg.merge_from_dict(dict(data_root=root))
    model = load_model("starter", None, "cpu")
    steps = [*cfg.load[:4], *model.pipeline.transforms[1:]]
    dataset = DATASETS.build(
        dict(cfg.test_dataloader.dataset, ann_file="scannet_infos_train.pkl", pipeline=steps)
    )
    kinds = "InstanceSegMetric", "OverlapInstanceSegMetric"
    evaluator = Evaluator([METRICS.build(dict(type=kind)) for kind in kinds])
    evaluator.dataset_meta = dataset.metainfo
    for scene in dataset:
        with torch.no_grad():
            (sample,) = model.test_step(pseudo_collate([scene]))
        found = sample.pred_instances_3d
        found.labels_3d.clamp_(max=17)  # The starter's further classes are other furniture.
        found.masks = make_disjoint(found.masks, found.scores_3d)
        evaluator.process([sample])
    scores = evaluator.evaluate(len(dataset))
    assert 0 < scores["AP"] < scores["AP25"] < 1
    ours = [scores[key] for key in ("AP", "AP50", "AP25")]
    assert [scores[f"all_ap{end}"] for end in ("", "_50%", "_25%")] == pytest.approx(ours)


def test_flops_of_sparse_convolutions_count_the_voxels_that_exist(tiny_config):
    settings = tiny_config().model
    settings.backbone.update(channels=(8,), voxel_size=0.02, drop_border=False)
    model, text = MODELS.build(settings), io.StringIO()
    weights = sum(p.numel() for p in model.parameters())
    total, counted = get_model_complexity_info(model, (200**2, 4), as_strings=False, ost=text)
    # A sheet of 200 x 200 voxels has (3 * 200 - 2) ** 2 pairs: for the stem, and for one block.
    backbone = 598**2 * (6 * 8 + 2 * 8 * 8)
    assert f"backbone: {backbone / 1e9:.3f} GFLOPs" in text.getvalue()
    assert total > backbone and counted == weights
    assert all(p.requires_grad and p.dtype == torch.float32 for p in model.parameters())


def test_flops_of_other_models_are_mmcv_s():
    counts = get_model_complexity_info(torch.nn.Linear(4, 5, False), (3, 4), False, False)
    assert counts == (3 * 4 * 5, 4 * 5)


@pytest.fixture
def run_script(monkeypatch):
    """Returns a function that runs one of mmdet3d's scripts, which `mim run` would start."""

    def run(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
        (path,) = Path(find_spec("mmdet3d").origin).parent.glob(f".mim/tools/*/{name}.py")
        runpy.run_path(str(path), run_name="__main__")

    return run


@pytest.mark.parametrize("options", [[], ["--aug"]])
def test_browse_dataset_draws_superpoints_and_targets(run_script, rooms, tmp_path, options):
    words = [config_path("msta3d_unet_1xb2-512e_scannet"), "--output-dir", tmp_path, *options]
    words += ["--cfg-options", f"data_root={rooms}"]
    run_script("browse_dataset", *words)
    assert len(list(tmp_path.glob("*.jpg"))) == 3
    with Image.open(tmp_path / "0.jpg") as picture:
        panels = np.split(np.asarray(picture.convert("HSV"))[..., 1], 3, 1)
    scan, superpoints, targets = ((saturation > 100).mean() for saturation in panels)
    assert superpoints > targets > 0.005 and superpoints > scan
    (tmp_path / "0.jpg").write_bytes(b"changed")
    with pytest.raises(InputError, match="in the way"):
        run_script("browse_dataset", *words)


def test_analyze_logs_plots_the_loss_of_a_run_that_validated(run_script, fitted, tmp_path):
    (log,) = fitted[0].parent.glob("*/vis_data/2*.json")
    with patch("matplotlib.pyplot.plot") as plot:
        run_script("analyze_logs", "plot_curve", log, "--keys", "loss", "--out", tmp_path / "a.png")
    rows = [row for row in map(json.loads, log.read_text().splitlines()) if "loss" in row]
    steps, losses = plot.call_args.args
    assert steps.tolist() == list(range(3, 151, 3))
    assert losses.tolist() == [row["loss"] for row in rows]
