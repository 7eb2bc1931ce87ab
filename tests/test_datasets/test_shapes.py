import json

import numpy as np
import pytest
import torch
from mmdet3d.structures.points import DepthPoints

from msta3d.datasets.shapes.sampling import FixedSizeSample, SphereCrop
from msta3d.datasets.shapes.shape_datasets import ShapeDataset, ShapePartDataset
from msta3d.evaluation.shapes.shape_metrics import PartIoUMetric, ShapeAccuracyMetric
from msta3d.structures.errors import InputError

ROD = np.column_stack([np.zeros(9), np.linspace(1, 5, 9), np.full(9, 7)])  # Along y.
PLATE = "4 2 0\n0 0 0\n4 0 0\n4 2 0\n0 2 0\n3 0 1 2\n3 0 2 3\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def table(rows, separator=" "):
    return "".join(separator.join(f"{value:.6f}" for value in row) + "\n" for row in rows)


@pytest.mark.parametrize("header", ["OFF\n", "OFF", "OFF\r\n"])  # ModelNet40 has the second too.
def test_meshes_are_sampled_over_their_surface(tmp_path, header):
    write(tmp_path / "desk/train/desk_0001.off", header + PLATE)
    write(tmp_path / "bed/test/bed_0002.off", header + PLATE)
    write(tmp_path / "desk/train/.DS_Store", "")
    dataset = ShapeDataset(tmp_path, "train", num_points=200)
    assert dataset.metainfo["classes"] == ("bed", "desk") and len(dataset) == 1
    assert dataset[0]["gt_labels_3d"] == [1]
    xyz = dataset[0]["points"].tensor.numpy()
    assert len(np.unique(xyz, axis=0)) == 200
    np.testing.assert_allclose(np.ptp(xyz, axis=0), np.array([4, 2, 0]) / 5**0.5, atol=0.1)


def test_the_resampled_layout_takes_its_own_list_and_turns_y_up(tmp_path):
    root = tmp_path / "modelnet40_normal_resampled"
    for name in ("night_stand/night_stand_0001", "cup/cup_0001", "cup/cup_0002"):
        write(root / f"{name}.txt", table(np.column_stack([ROD, np.eye(3)[[0] * 9]]), ","))
    write(root / "modelnet40_train.txt", "\ufeffnight_stand_0001\r\n\r\ncup_0002 \r\n")
    write(root / "modelnet10_train.txt", "night_stand_0001\n")
    dataset = ShapeDataset(root, "train", num_points=3, up_axis="y")
    assert [sample["gt_labels_3d"][0] for sample in (dataset[0], dataset[1])] == [0, 1]
    dataset[0]["points"].tensor += 1  # As a transform might; the kept copy must not change.
    np.testing.assert_allclose(dataset[0]["points"].tensor, [[0, 0, -1], [0, 0, 1], [0, 0, 0]])
    picked = ShapeDataset(root, "train", metainfo=dict(classes=["night_stand"]))
    assert len(picked) == 1 and picked[0]["gt_labels_3d"] == [0]
    write(root / "bowl/cup_0001.txt", table(ROD))
    for name, count in ("cup_0003", 0), ("cup_0001", 2):
        write(root / "modelnet40_train.txt", name)
        with pytest.raises(InputError, match=f"{count} files have the name '{name}'"):
            ShapeDataset(root, "train")


@pytest.mark.parametrize("folder", ["ModelNet40", "link"])
def test_the_resampled_release_is_known_under_other_names(tmp_path, folder):
    root = tmp_path / folder
    write(root / "cup/cup_0001.TXT", table(ROD, ","))
    write(root / "modelnet40_shape_names.txt", "cup\n")
    write(root / "modelnet40_train.txt", "cup_0001\n")
    write(root / "modelnet10_train.txt", "bed_0001\n")
    if folder == "link":
        with pytest.raises(InputError, match="each list 'train'"):
            ShapeDataset(root, "train")
        (root := tmp_path / "modelnet40_normal_resampled").symlink_to(tmp_path / folder)
    points = ShapeDataset(root, "train", num_points=2)[0]["points"].tensor
    np.testing.assert_allclose(points, [[0, 0, -1], [0, 0, 1]])


def test_a_list_may_give_folders_and_suffixes(tmp_path):
    for name in ("bed/1.off", "cup/1.off", "cup/2.off"):
        write(tmp_path / name, "OFF" + PLATE)
    write(tmp_path / "train.txt", "bed/1.off\ncup\\1\n2.off\n")
    assert [sample["gt_labels_3d"][0] for sample in ShapeDataset(tmp_path, "train")] == [0, 1, 1]


def test_stray_files_are_no_shapes_and_no_shape_counts_twice(tmp_path):
    write(tmp_path / "Desk/Train/DESK_1.OFF", "OFF" + PLATE)
    for name in ("log_train.txt", "Desk/Train/README.txt", "Desk/Train/._DESK_1.OFF", "A/b/c.txt"):
        write(tmp_path / name, "Some words")
    dataset = ShapeDataset(tmp_path, "train", num_points=8)
    assert dataset.metainfo["classes"] == ("Desk",) and len(dataset) == 1
    assert len(dataset[0]["points"]) == 8
    write(tmp_path / "Desk/Train/DESK_1.xyz", table(ROD))
    with pytest.raises(InputError, match="would count 2 times"):
        ShapeDataset(tmp_path, "train")


def test_an_off_file_without_faces_and_far_from_the_origin_gives_its_points(tmp_path):
    write(tmp_path / "rod/train/a.off", "OFF\n# A comment.\n9 0 0\n" + table(ROD + 5e9))
    points = ShapeDataset(tmp_path, "train", num_points=3)[0]["points"].tensor
    np.testing.assert_allclose(points, [[0, -1, 0], [0, 1, 0], [0, 0, 0]])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "OFF\n4 2 0\n0 0 0\n",
        "OFF\n" + PLATE.replace("2 3", "2 9"),
        "OFF\n" + PLATE.removesuffix("3 0 2 3\n"),
        "OFF\n0 0 0\n",
    ],
)
def test_a_damaged_mesh_is_named(tmp_path, text):
    write(tmp_path / "bed/train/bad.off", text)
    with pytest.raises(InputError, match=r"bad\.off"):
        ShapeDataset(tmp_path, "train")[0]


def test_both_part_layouts_give_shapenets_labels(tmp_path):
    write(tmp_path / "synsetoffset2category.txt", "Airplane\t02691156\nChair\t03001627\n")
    names = ["shape_data/03001627/new", "shape_data/03001627/old"]
    write(tmp_path / "train_test_split/shuffled_test_file_list.json", json.dumps(names))
    labels, normals = 12 + np.arange(9) % 4, np.eye(3)[[0] * 9]
    write(tmp_path / "03001627/new.txt", table(np.column_stack([ROD, normals, labels])))
    write(tmp_path / "03001627/points/old.pts", table(ROD))
    write(tmp_path / "03001627/points_label/old.seg", "\n".join(map(str, labels - 11)))
    dataset = ShapePartDataset(tmp_path, "test")
    assert len(dataset.metainfo["classes"]) == 50 and len(dataset) == 2
    for sample in dataset[0], dataset[1]:
        assert sample["category"] == 4 and sample["pts_semantic_mask"].tolist() == labels.tolist()
    with pytest.raises(InputError, match=r"new\.txt: its labels"):
        ShapePartDataset(tmp_path, "test", parts=dict(Chair=4))[0]
    (tmp_path / "03001627/new.txt").unlink()
    with pytest.raises(InputError, match="1 of its shapes are missing"):
        ShapePartDataset(tmp_path, "test")


def test_crop_and_sample_keep_the_labels_with_their_points():
    xyz = np.column_stack([np.arange(100).repeat(2) + 0.5, np.zeros((200, 2))])
    results = dict(points=DepthPoints(xyz), pts_semantic_mask=np.arange(100).repeat(2))
    results = FixedSizeSample(50)(SphereCrop(voxel_size=1.0, max_voxels=21)(results))
    labels = results["pts_semantic_mask"]
    assert len(labels) == 50 and len(set(labels)) == 21 and np.ptp(labels) == 20
    np.testing.assert_array_equal(results["points"].tensor[:, 0], labels + 0.5)


def test_accuracy_over_shapes_and_over_classes():
    metric = ShapeAccuracyMetric()
    for truth, guess in (0, 0), (0, 0), (0, 2), (2, 0):
        gt, pred = (dict(labels_3d=torch.tensor([label])) for label in (truth, guess))
        metric.process({}, [dict(gt_instances_3d=gt, pred_instances_3d=pred)])
    assert metric.evaluate(4) == pytest.approx(dict(accuracy=0.5, class_accuracy=1 / 3))


def test_only_a_categorys_parts_compete():
    metric = PartIoUMetric()
    metric.dataset_meta = dict(first_parts=[0, 2, 5])
    for category, truth, guess in (1, [2, 2, 3, 3], [2, 3, 3, 3]), (0, [0], [0]), (0, [1], [1]):
        logits = torch.eye(5)[guess].T
        logits[0] += 9 * category
        gt = dict(pts_semantic_mask=torch.tensor(truth))
        sample = dict(category=category, gt_pts_seg=gt, pts_seg_logits=dict(pts_seg_logits=logits))
        metric.process({}, [sample])
    first = (1 / 2 + 2 / 3 + 1) / 3  # The third part is absent from both.
    expected = dict(miou=(first + 2) / 3, class_miou=(first + 1) / 2)
    assert metric.evaluate(3) == pytest.approx(expected)


def test_a_list_in_another_encoding_is_refused(tmp_path):
    write(tmp_path / "bed/Tür.off", "OFF" + PLATE)
    (tmp_path / "train.txt").write_text("Tür\n", "cp1252")
    with pytest.raises(InputError, match=r"train\.txt: it is not UTF-8"):
        ShapeDataset(tmp_path, "train")
