import pickle
import shutil

import numpy as np
import pytest

ROOM, SCAN = "Area_5_office_19", "scene0002_00"


@pytest.fixture
def foreign(tmp_path, room):
    """Write a folder as mmdet3d's converters do, given scene names by info file."""

    def write(infos):
        root = tmp_path / "foreign"
        parts = {
            "points": np.hstack([room.xyz, room.rgb]).astype(np.float32),
            "semantic_mask": np.take([2, 8, 8, 7], room.part).astype(np.int64),
            "instance_mask": 4 - room.part.astype(np.int64),
        }
        for stem, names in infos.items():
            for part, array in parts.items():
                (root / part).mkdir(parents=True, exist_ok=True)
                for name in names:
                    array.tofile(root / part / f"{name}.bin")
            entries = [
                {
                    "lidar_points": {"num_pts_feats": 6, "lidar_path": f"{name}.bin"},
                    "instances": [{"bbox_3d": [0.0] * 6, "bbox_label_3d": np.int64(1)}],
                    "axis_align_matrix": (2 * np.eye(4)).tolist(),
                }
                for name in names
            ]
            content = {"metainfo": {"info_version": "1.1"}, "data_list": entries}
            (root / f"{stem}.pkl").write_bytes(pickle.dumps(content, 2))
        return root

    return write


@pytest.mark.parametrize("in_place", [True, False])
def test_s3dis_gains_superpoints(run, foreign, out, checksums, in_place):
    root = foreign({"s3dis_infos_Area_1": ["Area_1_WC_1"], "s3dis_infos_Area_5": [ROOM]})
    before = checksums(root)
    out.root = root if in_place else out.root
    run("prepare", "s3dis", root, out.root)
    assert before.items() <= checksums(root).items()
    assert in_place or checksums(root) == before
    assert {k: v for k, v in before.items() if k.suffix == ".bin"}.items() < checksums(
        out.root
    ).items()
    assert len(out.ids("super_points", ROOM)) == len(out.ids("super_points_coarse", ROOM)) == 1200
    assert out.config().val_dataloader.dataset.ann_file == "s3dis_infos_Area_5.pkl"
    assert "0 written, 2 up to date" in run("prepare", "s3dis", root, out.root)


@pytest.mark.parametrize("in_place", [True, False])
def test_oneformer3d_keeps_its_superpoints_and_split(run, foreign, out, in_place):
    root = foreign({"scannet_oneformer3d_infos_val": [SCAN]})
    (root / "super_points").mkdir()
    np.arange(1200, dtype=np.int64).tofile(root / "super_points" / f"{SCAN}.bin")
    out.root = root if in_place else out.root
    assert "have no mesh" in run("prepare", "scannet", root, out.root)
    assert (out.ids("super_points", SCAN) == np.arange(1200)).all()
    assert out.ids("super_points_coarse", SCAN).max() < 100
    assert out.infos("scannet_infos_val")["data_list"][0]["axis_align_matrix"][0][0] == 2


@pytest.mark.parametrize("with_infos", [True, False])
def test_oneformer3d_scannet200(run, foreign, out, room, checksums, with_infos):
    out.root = foreign({"scannet200_oneformer3d_infos_train": [SCAN]})
    if not with_infos:
        (out.root / "scannet200_oneformer3d_infos_train.pkl").unlink()
        assert "no label above 40" in run("prepare", "scannet200", out.root, out.root, code=1)
    np.take([3, 2, 1191, 1357], room.part).tofile(out.root / "semantic_mask" / f"{SCAN}.bin")
    before = checksums(out.root)
    run("prepare", "scannet200", out.root, out.root)
    assert before.items() < checksums(out.root).items()
    (entry,) = out.infos("scannet200_infos_train")["data_list"]
    assert sorted(box["bbox_label_3d"] for box in entry["instances"]) == [0, 197]


def test_a_raw_release_lends_its_meshes(run, foreign, scannet, out, checksums):
    root = foreign({"scannet_infos_val": [SCAN]})
    before = checksums(root)
    run("prepare", "scannet", scannet, root)
    run("prepare", "scannet", scannet, out.root)
    assert before.items() <= checksums(root).items()
    assert checksums(root / "super_points") == checksums(out.root / "super_points")


def test_superpoints_follow_points_that_were_converted_anew(run, foreign, out):
    out.root = foreign({"s3dis_infos_Area_5": [ROOM]})
    run("prepare", "s3dis", out.root, out.root)
    order = np.random.default_rng(0).permutation(1200)
    out.points(ROOM)[order].tofile(out.root / "points" / f"{ROOM}.bin")
    run("prepare", "s3dis", out.root, out.root)
    pairs = np.column_stack([out.ids("super_points", ROOM), order // 300])
    assert len(np.unique(pairs, axis=0)) == pairs[:, 0].max() + 1  # None spans two objects.


def test_a_damaged_scene_stays_out_of_the_config(run, foreign, out, checksums):
    out.root = foreign({"s3dis_infos_Area_5": [ROOM, "Area_5_WC_1"]})
    np.zeros(1200, np.int32).tofile(out.root / "semantic_mask/Area_5_WC_1.bin")
    before = checksums(out.root)
    assert "not one int64 for each" in run("prepare", "s3dis", out.root, out.root, code=1)
    assert before.items() <= checksums(out.root).items()
    assert out.names(out.config().val_dataloader.dataset.ann_file[:-4]) == [ROOM]


def test_our_own_output_is_completed_without_its_raw_files(run, s3dis, out, checksums):
    run("prepare", "s3dis", s3dis, out.root)
    before = checksums(out.root)
    shutil.rmtree(out.root / "super_points_coarse")
    run("prepare", "s3dis", out.root, out.root)
    assert checksums(out.root) == before


def test_own_classes_in_mmdet3d_layout(run, foreign, out, room):
    root = foreign({"custom_infos_train": ["a", "b"]})
    run("prepare", "custom", root, out.root, "--classes", "8=crate,7=bench", "--unit=m", "--up=z")
    semantic = out.ids("semantic_mask", "a")[out.points("a")[:, 0].argsort()]
    assert (semantic == np.take([0, 1, 1, 2], room.part)).all()
