import shutil

import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, TRANSFORMS
from mmdet3d.structures import DepthPoints
from mmengine.dataset import Compose

from msta3d.structures.errors import InputError

pytestmark = pytest.mark.usefixtures("plugin")


def numbered_scene(size=4000):
    """Every array holds the point's row, so one that falls out of step shows."""
    rows, xyz = (
        np.arange(size),
        np.random.default_rng(0).random((size, 3), np.float32) * [20, 12, 3],
    )
    return dict(
        points=DepthPoints(np.c_[xyz, rows, rows, rows], 6, dict(color=[3, 4, 5])),
        superpoints=np.c_[rows, -rows],
        grid_xyz=xyz.astype(np.float32),
        pts_instance_mask=rows,
        pts_semantic_mask=rows,
        eval_ann_info=dict(pts_instance_mask=rows, pts_object_mask=rows),
    )


@pytest.mark.parametrize(
    "step",
    [
        dict(type="SuperpointSample", num_points=700),
        dict(type="SuperpointCrop", max_points=700),
        dict(type="SuperpointCrop", max_points=700, size=99, step=60),  # No window is small enough.
    ],
)
def test_thinning_keeps_every_array_in_step(step):
    np.random.seed(0)
    out = TRANSFORMS.build(step)(numbered_scene())
    rows = out["points"].tensor[:, 3].long().numpy()
    assert 300 < len(rows) <= 700 and (np.diff(rows) > 0).all()
    truth = out["eval_ann_info"]
    labels = (
        out["pts_instance_mask"],
        out["pts_semantic_mask"],
        *(truth[k] for k in truth if "mask" in k),
    )
    np.testing.assert_array_equal([*labels, *(out["superpoints"] * [1, -1]).T], [rows] * 6)
    np.testing.assert_array_equal(out["grid_xyz"], out["points"].coord)


def test_a_crop_keeps_all_of_one_window():
    np.random.seed(0)
    kept = TRANSFORMS.build(dict(type="SuperpointCrop", max_points=700))(numbered_scene())[
        "grid_xyz"
    ]
    xyz = numbered_scene()["grid_xyz"]
    assert ((xyz >= kept.min(0)) & (xyz <= kept.max(0))).all(1).sum() == len(kept)
    assert np.ptp(kept[:, 0]) < 10.24


def test_the_linear_map_flips_half_the_time_and_keeps_z_up():
    np.random.seed(0)
    step = TRANSFORMS.build(dict(type="RandomLinearMap"))
    maps = np.array(
        [step(dict(points=DepthPoints(np.eye(3))))["points"].tensor for _ in range(400)]
    )
    assert 0.4 < (np.linalg.det(maps) < 0).mean() < 0.6
    np.testing.assert_allclose(maps.mean(0), np.diag([0, 0, 1]), atol=0.12)
    assert maps[:, 2, 2].std() == pytest.approx(0.1, abs=0.02)


def test_augmentation_leaves_the_boxes_on_the_points(tiny_config):
    np.random.seed(0)
    cfg = tiny_config()
    train = DATASETS.build(cfg.train_dataloader.dataset)
    scene, info = train[0], train.get_data_info(0)
    points, sample = scene["inputs"]["points"], scene["data_samples"]
    raw, ids = (np.fromfile(info[f"pts_{k}_mask_path"], np.int64) for k in ("semantic", "instance"))
    targets, fine = sample.gt_instances_3d, sample.superpoints.fine
    objects = np.unique(ids[np.isin(raw, train.metainfo["class_ids"])])
    assert len(targets) == len(objects) > 10
    for target, number in zip(targets, objects, strict=True):
        inside = torch.from_numpy(ids == number)
        assert train.metainfo["class_ids"][target.labels_3d] == raw[inside][0]
        assert target.corners[0].equal(torch.cat(points[inside, :3].aminmax(dim=0)))
        shares = torch.bincount(fine, inside.double()) / torch.bincount(fine)
        assert target.superpoint_masks[0].equal(shares > 0.5)
    assert points[:, :3].mean(0).abs().max() < 1e-3
    assert 0.05 < (sample.grid_xyz - points[:, :3]).std() < 1


def test_classes_can_be_picked_and_reordered(tiny_config):
    settings = tiny_config().val_dataloader.dataset
    every = DATASETS.build(settings)[0]["data_samples"].eval_ann_info
    some = DATASETS.build({**settings, "metainfo": dict(classes=("table", "chair"))})
    truth = some[0]["data_samples"].eval_ann_info
    labels = every["pts_semantic_mask"]
    np.testing.assert_array_equal(
        truth["pts_semantic_mask"], np.select([labels == 4, labels == 2], [0, 1], 2)
    )
    np.testing.assert_array_equal(truth["pts_object_mask"], every["pts_object_mask"])
    with pytest.raises(InputError, match=r"no class.*piano"):
        DATASETS.build({**settings, "metainfo": dict(classes=("piano",))})


def test_any_raw_id_that_is_no_class_is_void():
    scene = dict(
        pts_semantic_mask=np.array([-100, -1, 0, 1, 2, 3, 1191]),
        pts_instance_mask=np.arange(7),
        seg_label_mapping=np.array([2, 0, 1, 2]),
        non_object_ids=(0, 1),
        eval_ann_info=dict(pts_semantic_mask=None),
    )
    truth = TRANSFORMS.build(dict(type="InstanceClassMapping"))(scene)["eval_ann_info"]
    assert truth["pts_semantic_mask"].tolist() == [2, 2, 2, 0, 1, 2, 2]
    assert truth["pts_object_mask"].tolist() == [-1, -1, -1, -1, 4, 5, 6]


def test_superpoints_from_the_transform_equal_the_prepared_ones(tiny_config):
    cfg = tiny_config()
    info = DATASETS.build(cfg.val_dataloader.dataset).get_data_info(0)
    loaded, computed = (
        Compose([cfg.load_points, dict(type=step)])(dict(info))["superpoints"]
        for step in ("LoadSuperpoints", "ComputeSuperpoints")
    )
    np.testing.assert_array_equal(computed, loaded)


@pytest.mark.parametrize("keys", [("points",), ("points", "pts_instance_mask")])
def test_no_tensor_is_made_of_a_read_only_array(tiny_config, monkeypatch, keys):
    settings = tiny_config().val_dataloader.dataset
    settings.pipeline[-1]["keys"] = keys
    writable, from_numpy = [], torch.from_numpy  # torch warns only once in a process.
    monkeypatch.setattr(
        torch,
        "from_numpy",
        lambda array: writable.append(array.flags.writeable) or from_numpy(array),
    )
    sample = DATASETS.build(settings)[0]["data_samples"]
    assert writable and all(writable)
    assert ("pts_instance_mask" in sample.gt_pts_seg) == (len(keys) == 2)


def poison(data):
    return np.float32("nan").tobytes() + data[4:]


@pytest.mark.parametrize("split", ["train", "val"])
@pytest.mark.parametrize(
    ("folder", "damage", "cause"),
    [
        ("points", poison, "not finite"),
        ("points", lambda data: data[:-4], "reshape"),
        ("points", lambda data: data * 2, "points, but"),
        ("instance_mask", lambda data: data[:-8], "instance"),
        ("semantic_mask", lambda data: data[:-8], "semantic"),
        ("super_points", lambda data: data[:-8], "superpoints"),
        ("super_points_coarse", lambda data: None, "msta3d prepare"),
    ],
)
def test_a_damaged_scene_is_named(tiny_config, rooms, tmp_path, split, folder, damage, cause):
    root = shutil.copytree(rooms, tmp_path / "rooms")
    settings = tiny_config()[f"{split}_dataloader"].dataset
    dataset = DATASETS.build({**settings, "data_root": str(root)})
    name = dataset.get_data_info(1)["superpoint_paths"][0].name
    damaged = damage((root / folder / name).read_bytes())
    (root / folder / name).unlink()
    if damaged:
        (root / folder / name).write_bytes(damaged)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        dataset[1]


def test_height_and_slope_of_tilted_planes():
    rng, tilts = np.random.default_rng(0), np.radians([0, 30, 60, 90])
    plane, (u, v) = rng.integers(0, 4, 2000), rng.random((2, 2000))
    xyz = np.c_[u + 100 * plane, v * np.cos(tilts[plane]), v * np.sin(tilts[plane]) - 7]
    scene = dict(points=DepthPoints(xyz), superpoints=np.c_[50 * plane - 3, plane])
    points = TRANSFORMS.build(dict(type="AddHeightAndSlope"))(scene)["points"].tensor
    expected = np.c_[xyz, xyz[:, 2] + 7, np.cos(tilts[plane])]
    np.testing.assert_allclose(points, expected, atol=1e-4)
