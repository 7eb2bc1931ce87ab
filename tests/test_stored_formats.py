"""Checkpoints as released versions wrote them still load, and compute what they did.

`stored/` holds tiny models with random weights, and their logits. Add to it; never rewrite it.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.dataset import pseudo_collate

from msta3d import PromptedInferencer, load_model
from msta3d.fileio.results import read_segmentation, write_result
from msta3d.synthetic.room import generate_room

STORED = Path(__file__).parent / "stored"


@torch.no_grad()
def last_logits(model):
    """Return the mask logits beside the class logits, for a fixed cloud."""
    points = np.random.RandomState(0).rand(400, 6) * [1, 1, 1, 255, 255, 255]
    fine = np.arange(400) % 12
    scene = dict(points=points.astype("f4"), superpoints=np.c_[fine, fine // 3])
    batch = model.data_preprocessor(pseudo_collate([model.pipeline(scene)]))
    last = model(**batch, mode="tensor")[-1]
    return torch.cat([last.mask_logits[0], last.cls_logits[0]], 1).numpy()


@pytest.mark.parametrize(
    "name", ["msta3d-v1.pth", "msta3d-plus-v1.pth", "msta3d-plus-v1.safetensors"]
)
def test_a_released_checkpoint_gives_its_logits(name):
    model = load_model(STORED / name, device="cpu")
    rounding = 1e-3 if name.endswith(".pth") else 2e-2  # That file holds float16.
    with np.load(STORED / "logits.npz") as expected:
        np.testing.assert_allclose(last_logits(model), expected[Path(name).stem], atol=rounding)


def test_a_released_change_report_is_what_the_same_scans_give_now(tmp_path):
    room = generate_room(3)
    values, ids = np.c_[room.xyz, room.rgb], room.fields["instance"]
    bed = ids == ids[room.fields["semantic"] == 4][0]
    np.save(tmp_path / "monday.npy", values)
    np.save(tmp_path / "friday.npy", values[~bed] + (5, 0, 0, 0, 0, 0))
    scans = [tmp_path / "monday.npy", tmp_path / "friday.npy"]
    list(PromptedInferencer(device="cpu").track(scans, tmp_path))

    def rounded(path):
        return json.loads(
            path.read_text(), parse_float=lambda text: pytest.approx(float(text), abs=0.01)
        )

    assert json.loads((tmp_path / "changes.json").read_text()) == rounded(
        STORED / "changes-v1.json"
    )


@pytest.mark.parametrize(
    ("name", "instance", "ids"),
    [
        ("result-v1", [0, 0, 1, -1, 1, 0], [0, 1]),
        ("result-v1-tracked", [0, 0, 1, -1], [0, 1]),
        ("result-v2", [0, 0, 1, -1], [2, 5]),
    ],
)
def test_a_released_result_opens_and_is_written_back_whole(name, instance, ids, tmp_path):
    result = read_segmentation(STORED / f"{name}.npz")
    assert (result.instance.tolist(), result.object_ids.tolist()) == (instance, ids)
    write_result(tmp_path / "again.npz", result)
    with np.load(STORED / f"{name}.npz") as old, np.load(tmp_path / "again.npz") as new:
        for key in old:
            np.testing.assert_array_equal(new[key], old[key], err_msg=key)
