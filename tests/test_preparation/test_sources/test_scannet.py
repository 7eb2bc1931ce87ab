import json
import shutil

import numpy as np
import pytest
from scipy.spatial import KDTree

from msta3d.ops.superpoints.segment import compute_superpoints

TRAIN, VAL, TEST = "scene0001_00", "scene0002_00", "scene0707_00"
POINTNET2 = "pointnet2/pointnet2_ssg_2xb16-cosine-200e_scannet-seg.py"


@pytest.mark.parametrize("kind, ids", [("scannet", [2, 5, 5, 7]), ("scannet200", [3, 2, 10, 4])])
def test_release(run, scannet, out, room, checksums, kind, ids):
    before = checksums(scannet)
    run("prepare", kind, scannet, out.root, workers=2)
    assert checksums(scannet) == before
    assert [out.names(f"{kind}_infos_{s}") for s in ("train", "val", "test")] == [
        [TRAIN],
        [VAL],
        [TEST],
    ]
    for name in (TRAIN, VAL):
        assert np.allclose(out.points(name), np.hstack([room.xyz, room.rgb]))  # Not aligned.
        assert (out.ids("semantic_mask", name) == np.take(ids, room.part)).all()
        assert (out.ids("instance_mask", name) == room.part + 1).all()
    on_mesh = compute_superpoints(room.xyz.astype(np.float32).astype(float), room.rgb, room.faces)
    assert (out.ids("super_points", TEST) == on_mesh[:, 0]).all()
    assert (out.ids("super_points_coarse", TRAIN) == on_mesh[:, 1]).all()
    assert "pts_semantic_mask_path" not in out.infos(f"{kind}_infos_test")["data_list"][0]
    config = out.config()
    assert config.model.decoder.num_classes == (18 if kind == "scannet" else 198)
    assert config.test_dataloader.dataset.ann_file == f"{kind}_infos_val.pkl"
    upload = out.config("config_test.py")
    assert upload.test_dataloader.dataset.ann_file == f"{kind}_infos_test.pkl"
    assert upload.test_evaluator[0].type == "ScanNetSubmission"


def test_stock_configs_load_it(run, scannet, out, room, stock_dataset):
    run("prepare", "scannet", scannet, out.root)
    sample = stock_dataset(POINTNET2, "val_dataloader", out.root)[0]
    assert sample["inputs"]["points"].shape == (1200, 6)
    detection = stock_dataset("votenet/votenet_8xb8_scannet-3d.py", "val_dataloader", out.root)
    truth = detection[0]["data_samples"].eval_ann_info
    assert [detection.metainfo["classes"][i] for i in truth["gt_labels_3d"]] == [
        "chair",
        "chair",
        "table",
    ]
    x, y, z = room.xyz[room.part == 3].T
    corners = truth["gt_bboxes_3d"].corners[2].numpy()
    assert np.allclose(corners.min(0), [5 - y.max(), x.min(), z.min()], atol=1e-5)
    assert np.allclose(corners.max(0), [5 - y.min(), x.max(), z.max()], atol=1e-5)


def test_without_lists_and_table(run, scannet, out, room, tmp_path):
    meta = (scannet / "meta_data").rename(tmp_path / "meta")
    printed = run("prepare", "scannet", scannet, out.root)
    assert "2 unlisted scans count as train" in printed
    assert "classes come from *_vh_clean_2.labels.ply" in printed
    assert (out.ids("semantic_mask", VAL) == np.take([2, 5, 5, 7], room.part)).all()
    assert out.names("scannet_infos_test") == [TEST]
    assert not (out.root / "scannet_infos_val.pkl").exists()
    assert out.config().val_dataloader.dataset.ann_file == "scannet_infos_train.pkl"
    for text in (printed, (out.root / "config.py").read_text()):
        assert "no validation scene, so the same scenes serve for both" in text

    assert "--label-table" in run("prepare", "scannet200", scannet, tmp_path / "b", code=1)
    (meta / "other.tsv").write_bytes("raw_category\tnyu40id\ntür\t8\n".encode("cp1252"))
    other = "--label-table", meta / "other.tsv"
    assert "other.tsv: it is not UTF-8" in run(
        "prepare", "scannet", scannet, out.root, *other, code=1
    )
    table = meta / "scannetv2-labels.combined.tsv"
    run("prepare", "scannet", scannet, out.root, "--splits", meta, "--label-table", table)
    assert out.names("scannet_infos_train") == [TRAIN]
    assert out.config().val_dataloader.dataset.ann_file == "scannet_infos_val.pkl"


def test_part_of_a_release(run, scannet, out):
    shutil.rmtree(scannet / "scans" / TRAIN)
    assert "no training scene" in run("prepare", "scannet", scannet / "scans", out.root)
    assert out.config().train_dataloader.dataset.ann_file == "scannet_infos_val.pkl"
    shutil.rmtree(scannet / "scans")
    assert "only test scenes" in run("prepare", "scannet", scannet, out.root)
    assert out.config().test_evaluator[0].type == "ScanNetSubmission"


@pytest.mark.parametrize(
    "end, content",
    [
        ("_vh_clean_2.ply", "ply\n"),
        (".aggregation.json", '{"segGroups": ['),
        (".aggregation.json", '{"segGroups": [{"objectId": 0, "label": "x", "segments": [0]}]}'),
        ("_vh_clean_2.0.010000.segs.json", '{"segIndices": [0, 0]}'),
    ],
)
def test_a_broken_scan_fails_alone(run, scannet, out, end, content):
    (scannet / "scans" / VAL / f"{VAL}{end}").write_text(content)
    printed = run("prepare", "scannet", scannet, out.root, code=1)
    assert f"Failed: {VAL}: {scannet / 'scans' / VAL / VAL}{end}: " in printed
    assert printed.endswith(f"1 of 3 scenes failed: {VAL}\n")
    assert out.names("scannet_infos_train") == [TRAIN]


def test_the_two_label_sets_never_mix(run, scannet, out, checksums, tmp_path):
    run("prepare", "scannet", scannet, out.root)
    before = checksums(out.root)
    assert "must not mix" in run("prepare", "scannet200", scannet, out.root, code=1)
    assert "needs the raw release" in run("prepare", "scannet200", out.root, tmp_path / "b", code=1)
    shutil.rmtree(out.root / ".msta3d")
    assert "must not mix" in run("prepare", "scannet200", scannet, out.root, code=1)
    assert "must not mix" in run("generate", out.root, "--rooms", 1, code=1)
    assert checksums(out.root) == before


def test_real_scan(run, real_data, out, checksums, stock_dataset, tmp_path):
    raw, name = real_data / "scannet_raw", "scene0000_00"
    before = checksums(raw)
    run("prepare", "scannet", raw, out.root)
    run("prepare", "scannet200", raw, tmp_path / "200")
    shutil.copytree(raw / "scans", tmp_path / "bare/scans")
    run("prepare", "scannet", tmp_path / "bare", tmp_path / "no_table")
    assert checksums(raw) == before
    assert len(out.points(name)) == 81_369

    sampled = np.load(real_data / "scannet_sampled" / f"{name}.npz")
    matrix = np.array(out.infos("scannet_infos_train")["data_list"][0]["axis_align_matrix"])
    aligned = out.points(name)[:, :3] @ matrix[:3, :3].T + matrix[:3, 3]
    distance, index = KDTree(aligned).query(sampled["xyz"])
    assert distance.max() < 1e-5
    assert (out.ids("instance_mask", name)[index] == sampled["instance"]).all()
    for folder in (out, type(out)(tmp_path / "no_table")):
        assert (folder.ids("semantic_mask", name)[index] == sampled["semantic"]).all()
    groups = json.loads((raw / "scans" / name / f"{name}.aggregation.json").read_text())
    floors = [g["objectId"] + 1 for g in groups["segGroups"] if g["label"] == "floor"]
    is_floor = type(out)(tmp_path / "200").ids("semantic_mask", name) == 3
    assert (is_floor == np.isin(out.ids("instance_mask", name), floors)).all()

    indices = "seg_info/train_resampled_scene_idxs.npy"
    dataset = stock_dataset(POINTNET2, "train_dataloader", out.root, scene_idxs=indices)
    assert len(dataset) == 81_369 // 8192
    assert dataset[0]["inputs"]["points"].shape == (8192, 6)
