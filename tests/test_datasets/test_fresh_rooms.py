from collections import Counter

import numpy as np
import pytest
import torch
from mmdet3d.structures import DepthPoints, Det3DDataSample, PointData
from mmengine.structures import InstanceData

from msta3d.datasets.fresh_room_dataset import KEPT, FreshRoomDataset, FreshRoomSampler
from msta3d.datasets.transforms.recolouring import RandomRecolouring
from msta3d.datasets.transforms.surface import AddSurfaceShape
from msta3d.datasets.transforms.weighing import WeighSuperpoints
from msta3d.structures.label_sets import semantic_classes
from msta3d.synthetic.core.furniture import Label


@pytest.mark.parametrize("repeats", [1, 2, 6, 16])
def test_a_room_comes_back_only_so_often_and_while_it_is_kept(repeats):
    dataset = FreshRoomDataset([], 30_000, repeats)
    numbers = list(map(dataset.room_number, range(len(dataset))))
    assert max(Counter(numbers).values()) == repeats
    last = {}
    for index, number in enumerate(numbers):
        if number in last and index % 97 == 0:
            assert 8 < len(set(numbers[last[number] : index])) < KEPT
        last[number] = index


def test_every_object_has_a_class_and_a_visit_leaves_the_room_as_it_was(plugin):
    dataset = FreshRoomDataset([dict(type="InstanceClassMapping")], 1)
    raw = FreshRoomDataset([], 1)[0]["pts_semantic_mask"]
    first = dataset[0]
    names = np.array(semantic_classes(dataset.metainfo["classes"]))
    np.testing.assert_array_equal(first["pts_semantic_mask"], dataset.labels[raw])
    given = {kind.name: names[dataset.labels[kind]] for kind in Label}
    others = dict(UNANNOTATED="void", OTHER_FURNITURE="object", STOVE="object", BACKPACK="bag")
    others |= dict(TELEVISION="screen", MONITOR="screen")
    assert others.items() < given.items() and set(given.values()) == set(names)
    for kind, name in given.items():
        assert kind in others or name.replace(" ", "") in ("object", kind.lower().replace("_", ""))
    first["points"][:] = 0
    assert dataset[0]["points"].any()
    assert len(FreshRoomDataset([], 1, seed=1)[0]["points"]) != len(first["points"])


def cloud(values):
    values = torch.tensor(values, dtype=torch.float32)
    return DepthPoints(values, 6, dict(color=[3, 4, 5]))


def test_surface_shape_equals_a_decomposition_of_each_superpoint():
    rng = np.random.default_rng(0)
    ids = rng.choice([3, 40, 7], 600)
    turns = {i: np.linalg.qr(rng.normal(size=(3, 3)))[0] for i in (3, 40, 7)}
    xyz = np.stack([rng.normal(size=3) * (0.02, 0.1, 0.4) @ turns[i] + i / 10 for i in ids])
    results = dict(points=cloud(np.c_[xyz, xyz]), superpoints=np.c_[ids, ids])
    added = AddSurfaceShape()(results)["points"].tensor[:, 6:].numpy()
    for i in turns:
        local = xyz[ids == i] - xyz[ids == i].mean(0)
        _, lengths, axes = np.linalg.svd(local / len(local) ** 0.5, full_matrices=False)
        x, y, z = axes[2]
        extents = np.log(lengths[::-1] + 0.01) + np.array([4, 2.5, 2])
        shape = np.r_[extents, x * x - y * y, 2 * x * y, 2 * x * z, 2 * y * z]
        expected = np.c_[np.tanh(4 * local), np.tile(shape, (len(local), 1))]
        np.testing.assert_allclose(added[ids == i], expected, atol=5e-3)


def test_recolouring_stays_in_range_and_gives_a_grey_scan_no_colour():
    np.random.seed(0)
    values = np.random.rand(100, 6) * 255
    changed = RandomRecolouring(0)(dict(points=cloud(values)))["points"].tensor.numpy()
    assert changed.min() >= 0 and changed.max() <= 255
    np.testing.assert_allclose(changed[:, :3], values[:, :3], rtol=1e-6)
    assert 1 < np.abs(changed - values).max() < 100
    dropped = RandomRecolouring(1)(dict(points=cloud(values)))
    assert (RandomRecolouring(0)(dropped)["points"].color == 127.5).all()


def test_a_superpoint_counts_by_the_root_of_its_size():
    fine = torch.repeat_interleave(torch.tensor([1, 16, 17, 400]))
    sample = Det3DDataSample(superpoints=PointData(fine=fine), gt_instances_3d=InstanceData())
    WeighSuperpoints()(dict(data_samples=sample))
    assert sample.gt_instances_3d.mask_columns.bincount().tolist() == [1, 1, 2, 5]


def test_each_epoch_goes_on_where_the_last_one_ended():
    sampler = FreshRoomSampler(FreshRoomDataset([], 3), shuffle=False)
    assert list(sampler) == [0, 1, 2]
    sampler.set_epoch(2)
    assert list(sampler) == [6, 7, 8]
