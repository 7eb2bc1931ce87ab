"""Files that other programs wrote. The counts are those in the data folder's README."""

import re

import numpy as np
import pytest
import trimesh

from msta3d.fileio.scans import SUFFIXES, read_scan
from msta3d.structures.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

COLOURLESS = "nocolour|ascii_intensity|be_double|faces_first|v5|scaled_int|pose_|spherical|"
COLOURLESS += "negative_indices|xyz_normals|room_scan1|phone_chair"


def test_every_sample_has_its_stated_count_and_colour(real_data):
    counts = {}
    for names, numbers in re.findall(
        r"(?m)^\| (`.+?`) \| ([\d,; ]+) \|", (real_data / "README.md").read_text()
    ):
        stated = re.findall(r"\d+", numbers.replace(",", ""))
        counts.update(zip(re.findall("`(.+?)`", names), map(int, stated), strict=False))
    # It states none for these two.
    counts["phone_chair.obj"] = (real_data / "scans/phone_chair.obj").read_text().count("\nv ")
    room = trimesh.load(real_data / "scans/phone_empty_room.glb", process=False)
    counts["phone_empty_room.glb"] = sum(len(mesh.vertices) for mesh in room.dump())
    for folder in (real_data / "formats", real_data / "scans"):
        paths = [path for path in folder.rglob("*.*") if path.suffix not in (".mtl", ".jpg")]
        assert paths and {path.suffix for path in paths} <= set(SUFFIXES)
        for path in paths:
            if "splat_compressed" in path.name:
                with pytest.raises(InputError, match="export it as an uncompressed PLY"):
                    read_scan(path)
                continue
            scan = read_scan(path)
            assert len(scan) == counts[path.relative_to(folder).as_posix()], path
            assert (scan.rgb is None) == bool(re.search(COLOURLESS, path.name)), path


@pytest.mark.parametrize(
    "names",
    [
        "pcd_ascii_rgb.pcd pcd_binary_rgb_normals.pcd pcd_compressed_rgba.pcd",
        "las12_rgb_8bit.las las12_rgb_8bit.laz",
        "ply_be_double_mesh.ply ply_le_faces_first.ply",
        "ply_ascii_mesh_rgba.ply obj_vertex_colour.obj",
    ],
)
def test_the_same_points_in_other_encodings_agree(real_data, names):
    first, *others = (read_scan(real_data / "formats" / name) for name in names.split())
    for other in others:
        np.testing.assert_allclose(other.xyz, first.xyz, atol=1e-6)
        np.testing.assert_array_equal(other.rgb, first.rgb)
        np.testing.assert_array_equal(other.faces, first.faces)


def test_colours_are_those_in_the_files(real_data):
    formats, room = real_data / "formats", real_data / "scans/sunrgbd_000017.bin"
    for path, expected in {
        formats / "xyz_rgb_utm.xyz": np.loadtxt(formats / "xyz_rgb_utm.xyz")[:, 3:],
        formats / "pts_intensity_rgb.pts": np.loadtxt(
            formats / "pts_intensity_rgb.pts", skiprows=1
        )[:, 4:],
        room: np.fromfile(room, "f4").reshape(-1, 6)[:, 3:] * 255,
    }.items():
        np.testing.assert_allclose(read_scan(path).rgb, expected, atol=0.51)
    pytest.importorskip("pye57")
    cube = read_scan(formats / "e57_float_rgb.e57")
    assert np.unique(cube.rgb, axis=0).tolist() == [[0, 0, 255], [0, 255, 0], [255, 0, 0]]


def test_a_textured_room_has_the_colours_that_trimesh_gives_at_the_same_places(real_data):
    path = real_data / "scans/copyroom/copyroom_c2000_opt.obj"
    scan, mesh = read_scan(path), trimesh.load_mesh(path, process=False)
    colours = mesh.visual.to_color().vertex_colors[:, :3]
    expected = set(map(tuple, np.c_[mesh.vertices, colours].tolist()))
    assert len(scan.faces) == 30_947
    assert set(map(tuple, np.c_[scan.xyz, scan.rgb][np.unique(scan.faces)].tolist())) <= expected


def test_labels_come_as_fields(real_data):
    path = real_data / "scannet_sampled/scene0000_00.npz"
    scan, arrays = read_scan(path), dict(np.load(path))
    np.testing.assert_equal({"xyz": scan.xyz, "rgb": scan.rgb, **scan.fields}, arrays)
    path = real_data / "scans/3rscan_part.npy"
    np.testing.assert_array_equal(read_scan(path).fields["objectId"], np.load(path)["objectId"])


@pytest.mark.parametrize("order", ["ci", "ic", "clll", "llc"])
def test_real_colours_are_found_beside_an_intensity_and_labels(real_data, tmp_path, order):
    room = np.load(real_data / "scannet_sampled/scene0005_00.npz")
    blocks = dict(c=room["rgb"], i=room["rgb"].mean(1).round(), l=room["semantic"])
    np.save(tmp_path / "a.npy", np.column_stack([room["xyz"], *map(blocks.get, order)]))
    np.testing.assert_array_equal(read_scan(tmp_path / "a.npy").rgb, room["rgb"])
