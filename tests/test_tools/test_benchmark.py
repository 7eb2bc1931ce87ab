import json
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS

from harness.scans import true_objects
from msta3d.fileio.checkpoint import shipped_weights
from msta3d.models.backbones.sparse_res_unet import SparseResUNet
from msta3d.structures.point_batch import PointBatch

TOOLS = Path(__file__).parents[2] / "tools"
pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs Linux"),
    pytest.mark.usefixtures("plugin"),
]


@pytest.mark.parametrize("backend", ["torch", "spconv"])
def test_the_baseline_unet_equals_ours(backend):
    pytest.importorskip(backend)
    from baselines.unet import UNet

    torch.manual_seed(0)
    points = [torch.rand(size, 6) * 0.2 for size in (400, 300)]
    ours, plain = SparseResUNet(channels=(8, 16, 8), drop_border=False), UNet(backend, (8, 16, 8))
    plain.copy_weights(ours)
    with torch.set_grad_enabled(backend == "torch"):
        outputs = ours(PointBatch.pack(points)), plain(points, [p[:, :3] for p in points])
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=0)
    if backend == "torch":
        (sum(outputs) * torch.randn(700, 8)).mean().backward()
        gradients = ([p.grad for p in net.parameters()] for net in (ours, plain))
        torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_the_baseline_pipeline_equals_ours(tiny_config):
    from baselines.pipeline import training_scene

    dataset = DATASETS.build(tiny_config().train_dataloader.dataset)
    np.random.seed(3)
    ours = dataset[0]
    np.random.seed(3)
    plain, sample = training_scene(dataset.get_data_info(0)), ours["data_samples"]
    torch.testing.assert_close(plain["points"], ours["inputs"]["points"], atol=1e-4, rtol=0)
    torch.testing.assert_close(plain["grid_xyz"], sample.grid_xyz, atol=1e-4, rtol=0)
    assert plain["labels"].equal(sample.gt_instances_3d.labels_3d)
    assert plain["masks"].bool().equal(sample.gt_instances_3d.superpoint_masks)


@pytest.mark.parametrize(
    ("found", "expected"), [([1, 4], 0), ([2, 4], 0.25), ([np.nan, 4], np.inf), ([1], np.inf)]
)
def test_disagreement_is_a_share_of_the_peak(found, expected):
    from benchmarks.comparison import disagreement

    assert disagreement([dict(x=[1, 4]), dict(x=found), dict(x=[1, 4])]) == expected


@pytest.fixture
def case(tmp_path):
    from benchmarks.comparison import Case
    from benchmarks.scenes import Scene

    (tmp_path / "scratch").mkdir()
    return Case(Scene(None, 0, tmp_path), 1, "cpu", 1, None)


def test_a_first_and_a_further_prompt_do_the_same_work(case, monkeypatch):
    from benchmarks import language_stages as stages

    room = stages.generate_rescan([0, 2, 0], 0)[0]
    objects = true_objects(room)
    largest = room.xyz[objects == np.bincount(objects[objects >= 0]).argmax()]
    around = np.r_[largest.min(0), largest.max(0)]
    monkeypatch.setattr(stages, "PROMPTS", dict(box=lambda *_: around))
    (box,) = stages.prompts(case)
    further, first = (side.setup(case)().instance for side in box.sides)
    assert (first == 0).any() and np.array_equal(first, further)


def test_naming_counts_the_pictures_of_the_timed_call_alone(
    case, encoders, text_cache, monkeypatch
):
    from benchmarks import language_stages as stages

    monkeypatch.setattr(stages, "ObjectNamer", partial(stages.ObjectNamer, encoders["siglip"]))
    monkeypatch.setattr(stages, "OBJECTS", 2)
    facts = next(stages.naming(case)).sides[0].setup(case)()
    assert (facts["objects"], facts["pictures"]) == (2, 2)


@pytest.mark.slow
def test_the_command_adds_rows_to_its_file(tmp_path):
    from benchmarks.report import Report, hardware

    path = tmp_path / "results.json"
    sides = {"MSTA3D": dict(baseline=False, seconds=[1], median=1, peak_gb=7)}
    case = dict(work="Inference", scene="generated", points=1500, threads=1, device="cpu")
    Report(path, hardware("cpu")).add(dict(case, sides=sides))
    stages = "pipeline inference evaluation sampling neighbours"
    options = f"--scenes generated --sizes 3000 --repeats 1 --only {stages}"
    command = [sys.executable, TOOLS / "benchmark.py", *options.split(), "--json", path]
    table = subprocess.check_output([*command, "--sides", "^(?!.*spconv)"], text=True)

    _, pipeline, inference, *others = json.loads(path.read_text())["rows"]
    assert pipeline["agree"] and [row["agree"] for row in others] == [True] * 3
    sides = inference["sides"]
    assert (
        sides["MSTA3D+"]["ratio"] == sides["SPFormer, torch"]["median"] / sides["MSTA3D+"]["median"]
    )
    assert sides["SPFormer, torch"]["facts"]["objects"] > 0
    assert 0.04 < sides["SPFormer, torch"]["peak_gb"] < 1  # Its weights alone are 0.07 GB.
    assert "14 GB" in sides["MSTA3D"]["skipped"] and sides["MSTA3D"]["skipped"] in table


def test_the_outputs_are_timed_on_all_of_the_scenes_objects(case):
    from benchmarks.interface_stages import outputs

    case = replace(case, scene=replace(case.scene, points=30_000))
    (case.scene.root / "scratch").mkdir(exist_ok=True)
    measure, write = (side.setup(case) for side in next(outputs(case)).sides)
    result, _ = measure().result, write()
    (inventory,) = case.scene.root.glob("scratch/*/inventory.csv")
    assert len(inventory.read_bytes().splitlines()) - 1 == len(result.size) > 0
    assert result.floor_area[0] > 0 and len(list(inventory.parent.glob("scan.*"))) == 4


def test_a_checkpoint_is_timed_with_one_pass_and_with_its_own_number(case):
    from benchmarks.interface_stages import inferencer

    (comparison,) = inferencer(replace(case, checkpoint=shipped_weights("starter")))
    sides = {side.name: side.setup.keywords.get("passes") for side in comparison.sides[2:-1]}
    assert sides == {"checkpoint, 1 pass": 1, "checkpoint, 6 passes": 6}
