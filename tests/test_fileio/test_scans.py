import io
import json
import os
import re
import struct
import sys
import tracemalloc
import zipfile
from types import SimpleNamespace

import laspy
import numpy as np
import pytest
import trimesh
from PIL import Image
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud

from msta3d.fileio import scans
from msta3d.fileio.scans import read_scan
from msta3d.structures import limits
from msta3d.structures.errors import InputError

RNG = np.random.default_rng(0)
N = 200
XYZ = RNG.integers(-40, 40, (N, 3)) / 8  # Exact in every format.
RGB = RNG.integers(0, 256, (N, 3)).astype(np.uint8)
LABEL = RNG.integers(0, 5, N).astype(np.uint8)
PACKED = (RGB @ np.array([65536, 256, 1])).astype(np.uint32)
RED, GREEN, BLUE, WHITE = [255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 255]
TEXTURE = Image.fromarray(np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8))


def records(rgb=RGB):
    return np.rec.fromarrays([*XYZ.T, *rgb.T, LABEL], names="x,y,z,red,green,blue,Label")


def write_ply(path, rgb=RGB, polygons=((0, 1, 2),), **options):
    faces = np.array([(list(p),) for p in polygons], [("vertex_indices", object)])
    elements = [PlyElement.describe(records(rgb), "vertex"), PlyElement.describe(faces, "face")]
    PlyData(elements, **options).write(path)


def write_pcd(path, encoding):
    names, types = ("x", "y", "z", "rgb", "Label"), ("f4", "f4", "f4", "u4", "u1")
    PointCloud.from_points([*XYZ.T, PACKED, LABEL], names, types).save(path, encoding)


def write_las(path, rgb=RGB * np.uint16(257), shift=(0, 0, 0)):  # noqa: B008
    las = laspy.create(point_format=7)
    las.header.scales, las.header.offsets = np.full(3, 0.125), np.array(shift, float)
    las.add_extra_dim(laspy.ExtraBytesParams("Label", "u1"))
    las.x, las.y, las.z = (XYZ + shift).T
    las.red, las.green, las.blue = rgb.T
    las.Label, las.classification = LABEL, LABEL + 1
    las.write(path)


def write_e57(path):
    """Write 16-bit colour and a label, which pye57's own writer cannot."""
    values = {f"cartesian{axis}": v for axis, v in zip("XYZ", XYZ.T, strict=True)}
    values |= {f"color{c}": v * 257.0 for c, v in zip(("Red", "Green", "Blue"), RGB.T, strict=True)}
    table = np.array([*values.values(), LABEL])
    libe57 = pytest.importorskip("pye57.libe57")
    with pytest.importorskip("pye57").E57(str(path), "w") as file:
        image, buffers = file.image_file, libe57.VectorSourceDestBuffer()
        prototype, scan = libe57.StructureNode(image), libe57.StructureNode(image)
        for name, row in zip([*values, "Label"], table, strict=True):
            is_float = name.startswith("cartesian")
            node = (
                libe57.FloatNode(image, 0.0) if is_float else libe57.IntegerNode(image, 0, 0, 65535)
            )
            prototype.set(name, node)
            buffers.append(libe57.SourceDestBuffer(image, name, row, N, True, True))
        points = libe57.CompressedVectorNode(image, prototype, libe57.VectorNode(image, True))
        scan.set("points", points)
        file.data3d.append(scan)
        writer = points.writer(buffers)
        writer.write(N)
        writer.close()


WRITERS = {
    "little.ply": write_ply,
    "big.ply": lambda path: write_ply(path, byte_order=">"),
    "text.ply": lambda path: write_ply(path, text=True),
    "float.ply": lambda path: write_ply(path, RGB / 255),
    "short.ply": lambda path: write_ply(path, RGB * np.uint16(256)),
    "text.pcd": lambda path: write_pcd(path, Encoding.ASCII),
    "binary.pcd": lambda path: write_pcd(path, Encoding.BINARY),
    "packed.pcd": lambda path: write_pcd(path, Encoding.BINARY_COMPRESSED),
    "scan.las": write_las,
    "scan.laz": write_las,
    "bytes.las": lambda path: write_las(path, RGB),
    "scan.e57": write_e57,
    "records.npy": lambda path: np.save(path, records()),
    "named.npz": lambda path: np.savez(path, xyz=XYZ, rgb=RGB, Label=LABEL, pose=np.eye(4)),
    "grid.npz": lambda path: np.savez_compressed(
        path,
        coord=XYZ.reshape(10, 20, 3),
        colors=RGB.reshape(10, 20, 3) / 255,
        Label=LABEL.reshape(10, 20, 1),
        note=np.array({"pickled": True}),
    ),
    "plain.npy": lambda path: np.save(path, np.c_[XYZ, RGB]),
    "plain.bin": lambda path: np.c_[XYZ, RGB].astype("f4").tofile(path),
    "plain.glb": lambda path: trimesh.PointCloud(XYZ, RGB).export(path),
}


@pytest.fixture
def sample(tmp_path, name):
    WRITERS[name](tmp_path / name)
    return tmp_path / name


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        read_scan(path, **options)
    message = str(caught.value)
    assert message.startswith(f"{path}: ") and "\n" not in message
    return message


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_back_what_was_written(sample, name):
    scan = read_scan(sample.rename(sample.with_name(name.upper())))
    np.testing.assert_array_equal(scan.xyz, XYZ)
    np.testing.assert_array_equal(scan.rgb, RGB)
    assert scan.rgb.dtype == np.uint8
    if not name.startswith("plain"):
        np.testing.assert_array_equal(scan.fields["Label"], LABEL)
        assert scan.fields["Label"].dtype.kind in "iu" and "pose" not in scan.fields


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_refused(sample):
    whole = sample.read_bytes()
    for size in (0, 5, 50, len(whole) // 2 + 1, len(whole) - 25):
        sample.write_bytes(whole[:size])
        refusal(sample)


def claim(data, count):
    """Make the header of a file from `WRITERS` count `count` points."""
    if data.startswith(b"LASF"):
        return data[:247] + struct.pack("<Q", count) + data[255:]
    if data.startswith(b"\x93NUMPY"):
        return re.sub(rb"\(200,(.*?\}) {9}", rb"(%12d,\1" % count, data, count=1)
    if data.startswith(b"PK"):
        out = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out, "w") as new:
            new.writestr("xyz.npy", claim(old.read("xyz.npy"), count))
        return out.getvalue()
    if data.startswith(b"glTF"):
        return edit_glb(data, lambda header: header["accessors"][0].update(count=count))
    return re.sub(rb"(vertex|POINTS|WIDTH) 200", rb"\1 %d" % count, data)


def edit_glb(data, edit):
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    header = json.loads(data[20:end])
    edit(header)
    text = json.dumps(header).encode()
    sizes = struct.pack("<II", len(data) - end + 20 + len(text), len(text))
    return data[:8] + sizes + b"JSON" + text + data[end:]


@pytest.mark.parametrize("count", [N + 50, 400_000_000])
@pytest.mark.parametrize("name", sorted(set(WRITERS) - {"scan.e57", "plain.bin", "grid.npz"}))
def test_a_header_that_promises_too_much_is_refused_without_the_memory(sample, count):
    read_scan(sample)
    sample.write_bytes(claim(sample.read_bytes(), count))
    tracemalloc.start()
    try:
        assert "cut short" in refusal(sample)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["text.pcd", "binary.pcd", "packed.pcd", "scan.las", "plain.npy"])
def test_a_header_that_counts_too_few_is_refused(sample):
    sample.write_bytes(claim(sample.read_bytes(), N - 50))
    assert "more than its header counts" in refusal(sample)


@pytest.mark.parametrize("name", ["plain.npy"])
@pytest.mark.parametrize("limit", ["MAX_POINTS", "MAX_BYTES"])
def test_size_limits(sample, limit, monkeypatch):
    monkeypatch.setattr(limits, limit, N - 1)
    assert "over the limit of 199" in refusal(sample)


@pytest.mark.parametrize("name", ["little.ply", "binary.pcd", "scan.las", "plain.npy", "plain.bin"])
@pytest.mark.parametrize(("count", "cause"), [(600_000_000, "limit"), (200_000_000, "memory")])
def test_a_true_count_that_is_too_large_is_refused_unread(sample, count, cause, monkeypatch):
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: SimpleNamespace(total=8e9))
    monkeypatch.setattr(scans, "check_bytes", int)  # The count alone has to tell.
    sample.write_bytes(claim(sample.read_bytes(), count))
    row = dict(ply=28, pcd=17, las=37, npy=48, bin=24)[sample.suffix[1:]]
    os.truncate(sample, sample.stat().st_size + (count - N) * row)  # A hole takes no room.
    tracemalloc.start()
    try:
        assert cause in refusal(sample)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
        sample.unlink()


@pytest.mark.parametrize("name", ["scan.laz", "scan.e57", "packed.pcd", "grid.npz", "plain.glb"])
def test_packed_points_count_at_their_unpacked_size(sample, monkeypatch):
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: SimpleNamespace(total=70 * N))
    monkeypatch.setattr(scans, "check_bytes", int)
    assert "GB of memory" in refusal(sample)


def test_a_laz_count_is_held_against_its_chunks(tmp_path):
    las = laspy.create(point_format=6)
    las.x = las.y = las.z = np.zeros(120_000)
    las.write(path := tmp_path / "a.laz")
    for count, cause in [(150_001, "promises 150,001"), (N, "more than its header counts")]:
        path.write_bytes(claim(path.read_bytes(), count))
        assert cause in refusal(path)


@pytest.mark.parametrize("name", ["binary.pcd"])
def test_a_pcd_header_that_promises_too_many_values(sample):
    sample.write_bytes(sample.read_bytes().replace(b"COUNT 1 1 1 1 1", b"COUNT 1 1 1 1 900000000"))
    assert "values a point" in refusal(sample)


@pytest.mark.parametrize("name", ["little.ply", "text.ply", "text.pcd", "packed.pcd", "scan.las"])
def test_a_comment_in_another_encoding_does_no_harm(sample):
    data = sample.read_bytes()
    edits = dict(
        ply=data.replace(b"element", b"comment B\xfcro\nelement", 1),
        pcd=b"# B\xfcro\n" + data,
        las=data[:26] + b"B\xfcro" + data[30:],
    )
    sample.write_bytes(edits[sample.suffix[1:]])
    np.testing.assert_array_equal(read_scan(sample).rgb, RGB)


def test_files_that_are_no_scans(tmp_path):
    (tmp_path / "room.fbx").write_text("x")
    assert re.search(r"'\.fbx' is not supported.*\.ply", refusal(tmp_path / "room.fbx"))
    assert "no such file" in refusal(tmp_path / "room.ply")
    for array, cause in [
        (np.array([{}]), "pickled"),
        (np.empty((0, 3)), "no points"),
        (XYZ.T, "shape (3, 200)"),
    ]:
        np.save(tmp_path / "a.npy", array)
        assert cause in refusal(tmp_path / "a.npy")


def test_a_bin_file_of_another_width_needs_its_columns(tmp_path):
    np.c_[XYZ, LABEL][:198].astype("f4").tofile(tmp_path / "a.bin")  # Also 132 rows of six.
    assert "--columns" in refusal(tmp_path / "a.bin")
    scan = read_scan(tmp_path / "a.bin", columns=["x", "y", "z", "label"])
    np.testing.assert_array_equal(scan.fields["label"], LABEL[:198])


@pytest.mark.parametrize("text", [False, True])
def test_ply_polygons_become_triangles(tmp_path, text):
    write_ply(tmp_path / "a.ply", polygons=[(0, 1, 2), (3, 4, 5, 6, 7)], text=text)
    expected = [[0, 1, 2], [3, 4, 5], [3, 5, 6], [3, 6, 7]]
    assert read_scan(tmp_path / "a.ply").faces.tolist() == expected
    write_ply(tmp_path / "b.ply", polygons=[(0, 1, N)], text=text)
    assert "vertex outside" in refusal(tmp_path / "b.ply")


def test_a_splat_in_a_ply_file_that_an_editor_saved(tmp_path):
    names = ("x", "y", "z", "f_dc_0", "f_dc_1", "f_dc_2")
    header = "\ufeffply \nformat ascii 1.0\r\ncomment Büro\nelement vertex 1\n"
    header += "".join(f"property float {name}\n" for name in names) + "end_header\r\n"
    (tmp_path / "a.ply").write_bytes(f"{header}1 2 3 -9 1 9\n".encode())
    assert read_scan(tmp_path / "a.ply").rgb.tolist() == [[0, 199, 255]]  # 0.5 + 0.2821


def test_gaussians_that_cannot_be_seen_are_hidden(tmp_path):
    opacity = np.array([0.002, 0.01, 0.1, 0.99])
    columns = [*XYZ[:4].T, np.log(opacity / (1 - opacity)), np.zeros(4), np.ones(4)]
    for names, hidden in [("scale_0,rot_0", [True, True, False, False]), ("a,b", None)]:
        splats = np.rec.fromarrays(columns, names=f"x,y,z,opacity,{names}")
        PlyData([PlyElement.describe(splats, "vertex")]).write(tmp_path / "a.ply")
        scan = read_scan(tmp_path / "a.ply")
        np.testing.assert_equal((scan.xyz, scan.hidden), (XYZ[:4], hidden))


@pytest.mark.parametrize("point_format", [1, 6])
def test_withheld_las_points_are_hidden(tmp_path, point_format):
    las = laspy.create(point_format=point_format)
    las.x, las.y, las.z = XYZ.T
    las.write(tmp_path / "whole.las")
    las.withheld = LABEL == 0
    las.write(tmp_path / "a.las")
    np.testing.assert_array_equal(read_scan(tmp_path / "a.las").hidden, LABEL == 0)
    assert read_scan(tmp_path / "whole.las").hidden is None


@pytest.mark.parametrize("colour", ["4278255360", "9.1477e-41"])
def test_an_old_pcd_with_colour_as_either_number_and_a_nan_row(tmp_path, colour):
    header = "VERSION .5\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nWIDTH 2\nPOINTS 2\n"
    (tmp_path / "a.pcd").write_text(f"{header}DATA ascii\n1  2 3 {colour} \nnan nan nan 0\n")
    scan = read_scan(tmp_path / "a.pcd")
    assert scan.rgb.tolist() == [GREEN, [0, 0, 0]] and np.isnan(scan.xyz[1]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["u4", "f4"])
def test_a_ply_file_may_pack_its_colours_as_pcl_does(tmp_path, kind):
    points = np.rec.fromarrays([*XYZ.T, (PACKED | 0xFF000000).view(kind)], names="x,y,z,rgba")
    PlyData([PlyElement.describe(points, "vertex")]).write(tmp_path / "a.ply")
    np.testing.assert_array_equal(read_scan(tmp_path / "a.ply").rgb, RGB)


def test_las_keeps_map_coordinates_and_classes_and_drops_unused_colour(tmp_path):
    shift = (665187.01, 5648349.01, 0)
    write_las(tmp_path / "a.las", RGB * 0, shift)
    scan = read_scan(tmp_path / "a.las")
    np.testing.assert_allclose(scan.xyz - shift, XYZ, rtol=0, atol=1e-8)
    np.testing.assert_array_equal(scan.fields["classification"], LABEL + 1)
    assert scan.rgb is None


@pytest.mark.parametrize("name", ["scan.laz"])
def test_a_damaged_laz_chunk_table_is_refused(sample):
    data = bytearray(sample.read_bytes())
    (table,) = struct.unpack_from("<q", data, struct.unpack_from("<I", data, 96)[0])
    data[table + 7] = 255
    sample.write_bytes(data)
    assert "chunks" in refusal(sample)


def test_an_e57_count_is_held_against_the_size_of_the_file(tmp_path, monkeypatch):
    write_e57(tmp_path / "a.e57")
    monkeypatch.setattr("pye57.ScanHeader.point_count", 100_000)  # Checksums guard the file's own.
    assert "promises 2,000,000 bytes of points" in refusal(tmp_path / "a.e57")


def test_e57_scans_are_placed_and_invalid_records_dropped(tmp_path):
    data = {f"cartesian{axis}": v.copy() for axis, v in zip("XYZ", XYZ.T, strict=True)}
    with pytest.importorskip("pye57").E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw({**data, "cartesianInvalidState": (LABEL % 3).astype("b")})
        quarter_turn = np.array([1, 0, 0, 1]) / np.sqrt(2)
        file.write_scan_raw(data, rotation=quarter_turn, translation=np.array([10.0, 0, 0]))
    x, y, z = XYZ.T
    expected = np.r_[XYZ[LABEL % 3 == 0], np.c_[10 - y, x, z]]
    np.testing.assert_allclose(read_scan(tmp_path / "a.e57").xyz, expected, atol=1e-9)


OBJ = """mtllib room.mtl
v 9 9 9
o first
v 0 0 0
v 1 0 0
v\t1 1 0
  v 0 1 0 # comment
vt 0 0
vt 1 0
vt 1 1
vt 0 1
usemtl picture
f -4/-4 -3/-3 -2/-2 -1/-1
o second
v 0 0 5
v 0 0 5
v 1 0 5
usemtl paint
f 6 7 -1
"""


def write_obj(folder, texture):
    (folder / "room.obj").write_text(OBJ)
    (folder / "room.mtl").write_text(f"newmtl picture\nmap_Kd {texture}\nnewmtl paint\nKd 1 0 1\n")
    return folder / "room.obj"


@pytest.mark.parametrize("texture", ["maps/a b.png", r"C:\Users\me\maps\a b.png"])
def test_obj_has_one_point_for_each_v_line(tmp_path, texture):
    (tmp_path / "maps").mkdir()
    TEXTURE.save(tmp_path / "maps/a b.png")
    scan = read_scan(write_obj(tmp_path, texture))
    square = [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert scan.xyz.tolist() == [[9, 9, 9], *square, [0, 0, 5], [0, 0, 5], [1, 0, 5]]
    assert sorted(map(sorted, scan.faces.tolist())) == [[1, 2, 3], [1, 3, 4], [5, 6, 7]]
    assert scan.rgb.tolist() == [[128] * 3, BLUE, WHITE, GREEN, RED, *[[255, 0, 255]] * 3]


@pytest.mark.parametrize("file", ["room.obj", "room.mtl"])
def test_obj_and_its_materials_are_utf_8(tmp_path, file):
    TEXTURE.save(tmp_path / "Tür.png")
    path = write_obj(tmp_path, "Tür.png")
    text = (tmp_path / file).read_text().replace("first", "Küche")
    (tmp_path / file).write_text(text, "utf-8-sig")
    assert read_scan(path).rgb[1:5].tolist() == [BLUE, WHITE, GREEN, RED]
    (tmp_path / file).write_text(text, "cp1252")
    assert f"{file}: it is not UTF-8" in refusal(path)


@pytest.mark.parametrize("form", ["../a.png", "{path}", "{uri}"])
def test_textures_come_only_from_the_scans_folder(tmp_path, form):
    outside = tmp_path / "a.png"
    TEXTURE.save(outside)
    (tmp_path / "scan").mkdir()
    path = write_obj(tmp_path / "scan", form.format(path=outside, uri=outside.as_uri()))
    with pytest.warns(UserWarning, match="is not in its folder"):
        assert read_scan(path).rgb[1:5].tolist() == [[128] * 3] * 4


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("v 1 2", "line 4 is cut short"),
        ("f 1 2", "line 4 is cut short"),
        ("f 1 2 4", "vertex outside"),
        ("f 0 1 2", "line 4 names a vertex before"),
        ("f 1 2 -5", "line 4 names a vertex before"),
    ],
)
def test_damaged_obj(tmp_path, last, cause):
    (tmp_path / "a.obj").write_text(f"v 0 0 0\nv 1 0 0\nv 0 1 0\n{last}")
    assert cause in refusal(tmp_path / "a.obj")


def test_glb_places_each_copy_of_a_textured_mesh(tmp_path):
    visual = trimesh.visual.TextureVisuals(uv=[[0, 0], [1, 1], [0, 1]], image=TEXTURE)
    scene, move = trimesh.Scene(), trimesh.transformations.translation_matrix
    mesh = trimesh.Trimesh(np.eye(3), [[0, 1, 2]], visual=visual, process=False)
    scene.add_geometry(mesh, "parent", "mesh", transform=move([10, 0, 0]))
    scene.graph.update("child", "parent", matrix=move([0, 5, 0]), geometry="mesh")
    path = tmp_path / "a.glb"
    scene.export(path)
    scan = read_scan(path)
    shifts = (scan.xyz.reshape(2, 3, 3) - np.eye(3)).tolist()
    assert sorted(shifts) == [[[10, 0, 0]] * 3, [[10, 5, 0]] * 3]
    assert scan.rgb.tolist() == [BLUE, GREEN, RED] * 2
    assert scan.faces.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_reader_that_is_not_installed_is_named(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "msta3d.fileio.readers.e57", raising=False)
    monkeypatch.setitem(sys.modules, "pye57", None)
    (tmp_path / "a.e57").write_bytes(b"ASTM-E57")
    with pytest.raises(InputError, match=r"a\.e57: reading \.e57 needs the package pye57"):
        read_scan(tmp_path / "a.e57")
