"""Checkpoints as released versions wrote them still load, and compute what they did.

`stored/` holds tiny models with next to no training, and their logits. Add to it; never rewrite it.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import RUNNERS

from msta3d import PromptedInferencer, load_model
from msta3d.fileio.checkpoint import description, read_checkpoint
from msta3d.fileio.results import read_segmentation, write_result
from msta3d.ops.annotations import box_prompt, click_prompt, mask_prompt
from msta3d.structures.prompts import Prompt
from msta3d.synthetic.room import generate_room

STORED = Path(__file__).parent / "stored"


def fixed_cloud(model):
    points = np.random.RandomState(0).rand(400, 6) * [1, 1, 1, 255, 255, 255]
    fine = np.arange(400) % 12
    scene = dict(points=points.astype("f4"), superpoints=np.c_[fine, fine // 3])
    return model.data_preprocessor(pseudo_collate([model.pipeline(scene)]))


@torch.no_grad()
def last_logits(model):
    """Return the mask logits beside the class logits, for a fixed cloud."""
    last = model(**fixed_cloud(model), mode="tensor")[-1]
    return torch.cat([last.mask_logits[0], last.cls_logits[0]], 1).numpy()


@pytest.mark.parametrize(
    "name", ["msta3d-v1.pth", "msta3d-plus-v1.pth", "msta3d-plus-v1.safetensors"]
)
def test_a_released_checkpoint_gives_its_logits(name):
    model = load_model(STORED / name, device="cpu")
    rounding = 1e-3 if name.endswith(".pth") else 2e-2  # That file holds float16.
    with np.load(STORED / "logits.npz") as expected:
        np.testing.assert_allclose(last_logits(model), expected[Path(name).stem], atol=rounding)


def test_a_checkpoint_from_the_first_starter_gives_its_logits():
    logits = last_logits(load_model(STORED / "finetuned-v1.pth", device="cpu"))
    with np.load(STORED / "finetuned-results.npz") as expected:
        np.testing.assert_allclose(logits, expected["logits"], atol=1e-3)


def test_a_released_change_report_is_what_the_same_scans_give_now(tmp_path):
    room = generate_room(3)
    values, ids = np.c_[room.xyz, room.rgb], room.fields["instance"]
    bed = ids == ids[room.fields["semantic"] == 4][0]
    np.save(tmp_path / "monday.npy", values)
    np.save(tmp_path / "friday.npy", values[~bed] + (5, 0, 0, 0, 0, 0))
    scans = [tmp_path / "monday.npy", tmp_path / "friday.npy"]
    (monday, _), _ = PromptedInferencer(device="cpu").track(scans, tmp_path)

    def rounded(path):
        return json.loads(
            path.read_text(), parse_float=lambda text: pytest.approx(float(text), abs=0.01)
        )

    # The bed's rank and mask are up to the weights, so they come from the first scan's result.
    row, report = (
        np.median(monday.instance[bed]).astype(int),
        json.loads((tmp_path / "changes.json").read_text()),
    )
    (change,) = report["scans"][1]["changes"]
    assert change.pop("confidence") > 0.55
    assert change.pop("size") == pytest.approx(monday.size[row], abs=0.1)
    expected = rounded(STORED / "changes-v1.json") | dict(format_version=2)  # It adds those keys.
    centre = pytest.approx(room.xyz[monday.instance == row].mean(0).tolist(), abs=0.05)
    expected["scans"][1]["changes"][0].update(track=monday.track[row], before=centre)
    assert report == expected


@pytest.mark.parametrize(
    ("name", "instance", "ids"),
    [
        ("result-v1", [0, 0, 1, -1, 1, 0], [0, 1]),
        ("result-v1-tracked", [0, 0, 1, -1], [0, 1]),
        ("result-v2", [0, 0, 1, -1], [2, 5]),
        ("result-v3", [0, 0, 1, -1, -1, -1, -1], [0, 1]),
        ("result-v4", [0] * 8 + [1] * 8 + [-1], [2, 5]),
        ("result-v5", [0] * 4 + [-1] * 4 + [1] * 4, [1, 2]),
        ("result-v6", [0, 0, 1, -1], [2, 5]),
    ],
)
def test_a_released_result_opens_and_is_written_back_whole(name, instance, ids, tmp_path):
    result = read_segmentation(STORED / f"{name}.npz")
    assert (result.instance.tolist(), result.object_ids.tolist()) == (instance, ids)
    assert (result.structure is None) == (name not in ("result-v3", "result-v5"))
    if name == "result-v4":
        np.testing.assert_allclose(result.size, [[2, 0.5, 0.75], [0.6, 0.4, 0.9]])
    elif name == "result-v5":
        assert result.confirmed.tolist() == [True, False] and result.confirmed_points.sum() == 4
    else:
        assert result.size is None
    write_result(tmp_path / "again.npz", result)
    with np.load(STORED / f"{name}.npz") as old, np.load(tmp_path / "again.npz") as new:
        for key in old:
            np.testing.assert_array_equal(new[key], old[key], err_msg=key)


def test_a_stored_result_keeps_its_building_and_its_faces():
    result = read_segmentation(STORED / "result-v4-mesh.npz")
    assert result.building.tolist() == [-1, -1, 3, 0, -1, 1]
    assert (result.floor_area.tolist(), np.isnan(result.ceiling_height).all()) == ([12.5], True)
    faces = result.on_faces(np.zeros((3, 3), int))
    assert (faces.instance.tolist(), faces.building.tolist()) == ([-1, 1, 0], [1, 3, -1])


@torch.no_grad()
def prompt_logits(model, head):
    """Return each query's masks, retrieval logits and embedding, for each kind of prompt."""
    batch = fixed_cloud(model)
    scan = head.encode(batch["inputs"]["points"][0], batch["data_samples"][0])
    tokens = torch.from_numpy(np.random.RandomState(1).randn(2, 5, 8).astype("f4"))
    model.text_encoder._seen.update(bed=tokens[0], door=tokens[1])  # In place of a text model.
    cloud, marked = (scan.xyz, scan.superpoints), scan.superpoints[None] < 3
    prompts = [
        Prompt(),
        Prompt("names", ("bed", "door")),
        Prompt("text", ("door",)),
        click_prompt(*cloud, torch.tensor([7])),
        box_prompt(*cloud, torch.tensor([[-1.0, -1, -1, 0.1, 0.2, 1]])),
        mask_prompt(*cloud, marked),
        replace(mask_prompt(*cloud, marked, "like"), reference=scan),
    ]
    outputs = {}
    for prompt in prompts:
        found = head.decode(scan, prompt)
        embeddings = model.embedding_head(found.scene.queries, found.traits)
        outputs[prompt.kind] = torch.cat([found.scene.mask_logits, found.logits, embeddings], 1)
    return outputs


def test_a_released_prompted_checkpoint_gives_its_logits():
    model = load_model(STORED / "prompted-v1.pth", device="cpu")
    outputs = prompt_logits(model, model.heads["prompts"])
    with np.load(STORED / "prompted-logits.npz") as expected:
        assert outputs.keys() == expected.keys()
        for kind, values in outputs.items():
            np.testing.assert_allclose(values, expected[kind], atol=1e-3, err_msg=kind)


def test_a_released_prompted_run_resumes_under_its_own_config(rescans, text_model, tmp_path):
    saved = read_checkpoint(STORED / "prompted-v1.pth")
    cfg = Config(description(saved)["config"])
    cfg.update(work_dir=str(tmp_path), resume=True, load_from=str(STORED / "prompted-v1.pth"))
    cfg.model.text_encoder.name = text_model
    cfg.train_dataloader.dataset.data_root = cfg.test_dataloader.dataset.data_root = str(rescans)
    runner = RUNNERS.build(cfg)
    model = runner.train()  # It has no epoch left.
    torch.testing.assert_close(model.state_dict(), saved["state_dict"], check_device=False)
    # The optimiser knows the weights only by their order.
    names = [name for name, _ in model.named_parameters()]
    assert names == [name for name in saved["state_dict"] if name in names]
    state = runner.optim_wrapper.state_dict()["state"]
    torch.testing.assert_close(state, saved["optimizer"]["state"], check_device=False)
    assert runner.epoch == 8 and runner.test()["RES/mIoU/count"] > 0
