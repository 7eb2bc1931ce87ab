import importlib.util
import pickle
from pathlib import Path

import numpy as np
import pytest

ROOM = "Area_5_office_19"
POINTNET2 = "pointnet2/pointnet2_ssg_2xb16-cosine-50e_s3dis-seg.py"


def test_release(run, s3dis, out, room):
    assert "Missing Area_3, Area_4, Area_6" in run("prepare", "s3dis", s3dis, out.root)
    assert np.allclose(out.points(ROOM), np.hstack([room.xyz - room.xyz.min(0), room.rgb]))
    assert (out.ids("semantic_mask", ROOM) == np.take([0, 8, 8, 12], room.part)).all()
    assert (out.ids("instance_mask", ROOM) == room.part + 1).all()
    config = out.config()
    assert config.train_dataloader.dataset.ann_file == [f"s3dis_infos_Area_{i}.pkl" for i in (1, 2)]
    assert config.test_dataloader.dataset.ann_file == "s3dis_infos_Area_5.pkl"


@pytest.mark.parametrize("damage", [b"3\x100", b"30 1.0 2.0", b"\xff"])
def test_a_corrupt_line_is_skipped_with_a_warning(run, s3dis, out, room, checksums, damage):
    file = s3dis / "Area_5/office_19/Annotations/ceiling_1.txt"
    lines = file.read_bytes().splitlines()
    lines[41] = lines[41].removesuffix(b"30") + damage
    file.write_bytes(b"\n".join(lines))
    before = checksums(s3dis)
    printed = run("prepare", "s3dis", s3dis, out.root, workers=2)
    (warning,) = [line for line in printed.splitlines() if line.startswith("Warning")]
    assert str(file) in warning and " 42" in warning
    assert checksums(s3dis) == before
    assert (out.points(ROOM)[:, 3:] == np.delete(room.rgb, 41, 0)).all()
    assert (out.ids("instance_mask", ROOM) == np.delete(room.part, 41) + 1).all()


def test_a_room_without_objects_fails_alone(run, s3dis, out):
    (s3dis / "Area_5/hallway_1").mkdir()
    assert "Failed: Area_5_hallway_1" in run("prepare", "s3dis", s3dis, out.root, code=1)
    assert out.names("s3dis_infos_Area_5") == [ROOM]


def test_boxes_and_seg_info_are_those_of_mmdet3d(run, s3dis, out, stock_dataset, tmp_path):
    import mmdet3d

    for name, count in (("office_2", 9000), ("office_3", 5000)):
        (s3dis / "Area_5" / name / "Annotations").mkdir(parents=True)
        rows = np.random.default_rng(count).random((count, 6)) * [2, 2, 0.01, 255, 255, 255]
        np.savetxt(
            s3dis / "Area_5" / name / "Annotations/table_1.txt", rows, "%.3f " * 3 + "%d " * 3
        )
    run("prepare", "s3dis", s3dis, out.root)
    script = Path(mmdet3d.__file__).parent / ".mim/tools/dataset_converters/s3dis_data_utils.py"
    spec = importlib.util.spec_from_file_location("stock", script)
    spec.loader.exec_module(stock := importlib.util.module_from_spec(spec))

    names = out.names("s3dis_infos_Area_5")
    old_infos = [{"pts_semantic_mask_path": f"semantic_mask/{name}.bin"} for name in names]
    (tmp_path / "old.pkl").write_bytes(pickle.dumps(old_infos))
    converter = stock.S3DISSegData(str(out.root), str(tmp_path / "old.pkl"))
    indices, weights = converter.get_scene_idxs_and_label_weight()
    assert np.array_equal(np.load(out.root / "seg_info/Area_5_resampled_scene_idxs.npy"), indices)
    assert np.allclose(np.load(out.root / "seg_info/Area_5_label_weight.npy"), weights)

    converter.cat_ids2class = {raw: raw - 7 for raw in range(7, 12)}
    for name, entry in zip(names, out.infos("s3dis_infos_Area_5")["data_list"], strict=True):
        masks = out.ids("instance_mask", name), out.ids("semantic_mask", name)
        boxes = stock.S3DISData.get_bboxes(converter, out.points(name), *masks)
        assert [i["bbox_label_3d"] for i in entry["instances"]] == boxes["class"].tolist()
        ours = [i["bbox_3d"] for i in entry["instances"]]
        assert np.allclose(ours, boxes["gt_boxes_upright_depth"], atol=1e-6)

    assert len(stock_dataset(POINTNET2, "val_dataloader", out.root)[0]["inputs"]["points"]) == 1200
    area = dict(ann_files="s3dis_infos_Area_5.pkl")
    area["scene_idxs"] = "seg_info/Area_5_resampled_scene_idxs.npy"
    dataset = stock_dataset(POINTNET2, "train_dataloader", out.root, **area)
    assert dataset[0]["inputs"]["points"].shape == (4096, 9)


def test_real_rooms(run, real_data, out, checksums, stock_dataset):
    before = checksums(real_data / "s3dis_raw")
    assert "Warning" not in run("prepare", "s3dis", real_data / "s3dis_raw", out.root)
    assert checksums(real_data / "s3dis_raw") == before
    assert np.bincount(out.ids("semantic_mask", "Area_1_hallway_1"))[[0, 8]].tolist() == [
        50_000,
        19_370,
    ]
    sample = stock_dataset(POINTNET2, "val_dataloader", out.root)[0]
    assert len(sample["inputs"]["points"]) == 254_930
