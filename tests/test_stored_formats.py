"""Checkpoints as released versions wrote them still load, and compute what they did.

`stored/` holds tiny models with random weights, and their logits. Add to it; never rewrite it.
"""

from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.dataset import pseudo_collate

from msta3d import load_model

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
