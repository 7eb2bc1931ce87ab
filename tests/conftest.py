import gc
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

pytest_plugins = [
    "fixtures.browser",
    "fixtures.data_folder",
    "fixtures.mmcv_ops",
    "fixtures.naming",
    "fixtures.prompts",
    "fixtures.results",
    "fixtures.truth",
]


def pytest_generate_tests(metafunc):
    """Give `evaluation_case` every file that the golden folder holds."""
    if "evaluation_case" in metafunc.fixturenames:
        cases = sorted((golden_folder() / "evaluation").glob("*.npz"))
        assert cases, f"no evaluation cases in {golden_folder()}"
        metafunc.parametrize("evaluation_case", cases, ids=lambda path: path.stem)


def pytest_collection_modifyitems(items):
    """Begin with the files that have slow tests, so that the workers end together."""
    slow = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: -slow[item.path])


def pytest_collection_finish():
    gc.freeze()  # The collector would walk the libraries' million objects again and again.


def pytest_unconfigure():
    gc.unfreeze()  # Triton would report each frozen object of its own as a leak.


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


def golden_folder():
    return Path(os.environ.get("MSTA3D_GOLDEN") or Path(__file__).parent / "golden")


@pytest.fixture(scope="session")
def golden_file():
    return golden_folder() / "msta3d_small.npz"


@pytest.fixture(scope="session")
def real_data():
    """The folder of real scans, which cannot be shipped under their terms."""
    if not os.environ.get("MSTA3D_TEST_DATA"):
        pytest.skip("set MSTA3D_TEST_DATA to a folder of real scans")
    return Path(os.environ["MSTA3D_TEST_DATA"])


@pytest.fixture(scope="session")
def plugin():
    """Registers everything, as a runner does when it reads one of our configs."""
    from mmengine.registry import init_default_scope

    import msta3d.plugin  # noqa: F401

    init_default_scope("mmdet3d")


@pytest.fixture
def quick_start(monkeypatch):
    """Spares runners their slowest steps: describing the machine and formatting the config."""
    monkeypatch.setattr("mmengine.runner.Runner._log_env", lambda *_: None)
    monkeypatch.setattr("mmengine.Config.pretty_text", "")


@pytest.fixture(scope="session")
def golden_model(golden_file):
    """The overrides that shrink the paper's config to the reference model, which is exact."""
    with np.load(golden_file) as arrays:
        size = {key[7:]: arrays[key].item() for key in arrays if key.startswith("config.")}
    parts = dict(
        backbone=dict(
            in_channels=size["in_channels"],
            channels=[size["base_channels"] * (level + 1) for level in range(size["levels"])],
            num_blocks=size["blocks_per_level"],
            voxel_size=1 / size["voxel_scale"],
            min_shape=size["min_spatial_shape"],
        ),
        decoder=dict(
            {key: size[key] for key in ("num_classes", "num_layers", "num_queries", "num_heads")},
            embed_dims=size["d_model"],
            ffn_dims=size["ffn_dim"],
        ),
        post_processor={key: size[key] for key in ("topk", "min_points", "score_thr")},
        test_cfg=dict(int16=False),
    )
    return {f"model.{part}.{key}": value for part in parts for key, value in parts[part].items()}


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    """A folder of three training rooms, three validation rooms and two test rooms. Read only."""
    from msta3d.apis.prepare import generate

    return generate(
        tmp_path_factory.mktemp("rooms"), 3, val_rooms=3, test_rooms=2, workers=1
    ).parent


@pytest.fixture(scope="session")
def tiny_config(rooms, plugin):
    """Returns a function: a shipped config at the least widths, on `rooms`, with overrides."""
    from mmengine import Config

    from msta3d.apis.configs import config_path

    def load(name="msta3d_unet_1xb2-512e_scannet", **overrides):
        cfg = Config.fromfile(config_path(name))
        cfg.model.backbone.update(channels=(8, 8, 16), num_blocks=1, voxel_size=0.15, min_shape=1)
        cfg.model.decoder.update(
            num_queries=24, embed_dims=16, num_layers=2, num_heads=2, ffn_dims=16
        )
        for split in ("train", "val", "test"):
            loader = cfg[f"{split}_dataloader"]
            loader.update(num_workers=0, persistent_workers=False)
            loader.dataset.update(data_root=str(rooms), ann_file=f"scannet_infos_{split}.pkl")
        cfg.train_cfg.update(max_epochs=2, val_interval=1)
        cfg.merge_from_dict(overrides)
        return cfg

    return load


@pytest.fixture(scope="session")
def fitted(rooms, plugin, tmp_path_factory):
    """The config and checkpoint of the small model, once it has learned the training `rooms`."""
    from mmengine import Config
    from mmengine.registry import RUNNERS

    from msta3d.apis.configs import config_path

    work = tmp_path_factory.mktemp("fitted")
    cfg = Config.fromfile(config_path("msta3d-plus_unet_1xb1-quick_synthetic"))
    for split in ("train", "val", "test"):
        dataset = cfg[f"{split}_dataloader"].dataset
        dataset.update(data_root=str(rooms), ann_file="scannet_infos_train.pkl")
    cfg.train_dataloader.dataset.pipeline = cfg.test_dataloader.dataset.pipeline
    cfg.train_cfg.update(max_epochs=50, val_interval=50)
    cfg.default_hooks.checkpoint.update(interval=50, save_best=None)
    cfg.update(work_dir=str(work), log_level="ERROR")
    cfg.dump(work / "config.py")
    RUNNERS.build(cfg).train()
    return work / "config.py", work / "epoch_50.pth"


@pytest.fixture(scope="session")
def inferencer(fitted):
    from msta3d import MSTA3DInferencer

    return MSTA3DInferencer(weights=fitted[1], device="cpu")


@pytest.fixture(scope="session")
def known_room(rooms):
    """The points, (N, 6), of a room that the `fitted` model knows, to the millimetre. Read only."""
    values = np.fromfile(rooms / "points/room_train_00000.bin", "<f4").reshape(-1, 6)
    return values.astype(np.float64).round(3)
