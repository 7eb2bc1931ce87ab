"""The files that hold parts of a scan, and its faces."""

import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from plyfile import PlyData

from fixtures.box_room import AREA, HEIGHT, KINDS, box_room
from msta3d.export.outputs import write_outputs
from msta3d.fileio.folders import find_scans
from msta3d.fileio.results import read_segmentation
from msta3d.fileio.scans import read_scan
from msta3d.structures.errors import InputError
from msta3d.structures.palette import STRUCTURE_COLOURS, instance_colours

BOTH = dict(empty_room=True, furniture=True)


def triangles(scan):
    return scan.xyz[scan.faces]


@pytest.mark.parametrize("mesh", [False, True])
def test_the_empty_room_and_the_furniture_make_up_the_scan(tmp_path, mesh):
    scan, result, kinds = box_room(mesh)
    stored = read_segmentation(write_outputs(tmp_path, "first", scan, result)[0])
    write_outputs(tmp_path, "a", scan, stored, **BOTH)
    furniture = np.isin(kinds, ("wardrobe", "table", "clutter"))
    for name, rows in dict(empty_room=~furniture, furniture=furniture).items():
        part = read_scan(tmp_path / f"a_{name}.ply")
        assert np.array_equal(part.xyz, scan.xyz[rows]) and np.array_equal(part.rgb, scan.rgb[rows])
        if mesh:
            assert np.array_equal(triangles(part), triangles(scan)[rows[scan.faces[:, 0]]])
        else:
            assert part.faces is None


def test_without_walls_there_is_no_empty_room(tmp_path):
    scan, result, _ = box_room(mesh=True)
    with pytest.raises(InputError, match="need a model that knows walls"):
        write_outputs(tmp_path, "a", scan, replace(result, structure=None), **BOTH)
    assert not list(tmp_path.glob("a*"))


def test_the_list_has_the_storeys(tmp_path):
    closed, open_ = (
        json.loads(write_outputs(tmp_path, f"{c}", *box_room(True, c)[:2])[1].read_text())[
            "storeys"
        ]
        for c in (True, False)
    )
    area = pytest.approx(AREA, rel=0.02)
    assert closed == [dict(storey=0, floor_area=area, ceiling_height=HEIGHT)]
    assert open_ == [dict(storey=0, floor_area=area, ceiling_height=None)]


def test_the_cloud_keeps_true_colours_and_labels_its_faces(tmp_path):
    scan, result, kinds = box_room(mesh=True)
    path = write_outputs(tmp_path, "a", scan, result)[2]
    ply = PlyData.read(path, mmap=False)
    own = [ply["vertex"][f"scalar_scan_{name}"] for name in ("red", "green", "blue")]
    assert np.array_equal(np.transpose(own), scan.rgb)
    face_kinds = kinds[scan.faces[:, 0]]
    assert ply["face"]["scalar_instance"].tolist() == [KINDS[kind][0] for kind in face_kinds]
    assert ply["face"]["scalar_structure"].tolist() == [KINDS[kind][1] for kind in face_kinds]
    assert np.array_equal(trimesh.load(path, process=False).faces, scan.faces)
    shown = np.transpose([ply["face"][name] for name in ("red", "green", "blue")])
    assert (shown[face_kinds == "floor"] == STRUCTURE_COLOURS["floor"]).all()
    assert (shown[face_kinds == "table"] == instance_colours(np.array([1]))).all()


def test_the_labels_of_faces_overrule_their_corners_and_are_stored(tmp_path):
    scan, result, kinds = box_room(mesh=True)
    true, feet = result.on_faces(scan.faces), scan.xyz[:, 2] < 0.1
    result = replace(
        result,
        instance=np.where(feet, -1, result.instance),
        structure=np.where(feet, 0, result.structure),
        ids=np.array([9, 4, 7]),
        face_instance=true.instance,
        face_structure=true.structure,
        face_built_in=true.built_in,
    )
    stored = read_segmentation(path := write_outputs(tmp_path, "first", scan, result)[0])
    assert set(np.load(path)["face_instance"]) == {-1, 4, 7, 9}
    assert stored.floor_area == pytest.approx([AREA], rel=0.02)
    write_outputs(tmp_path, "a", scan, stored[1:], objects=True)
    table = read_scan(tmp_path / "a_objects/004_table.ply")
    assert np.array_equal(triangles(table), triangles(scan)[kinds[scan.faces[:, 0]] == "table"])
    with pytest.raises(InputError, match="ids for 3 faces"):
        write_outputs(tmp_path, "b", replace(scan, faces=scan.faces[:3]), stored)


def test_a_face_at_no_place_is_in_no_part(tmp_path):
    scan, result, _ = box_room(mesh=True)
    scan.xyz[1] = np.nan
    write_outputs(tmp_path, "a", scan, result, **BOTH)
    parts = [read_scan(tmp_path / f"a_{name}.ply") for name in BOTH]
    assert sum(len(part.faces) for part in parts) == len(scan.faces) - 1
    assert all(np.isfinite(part.xyz).all() for part in parts)


def test_no_part_is_taken_for_a_scan(tmp_path):
    scan, result, _ = box_room(mesh=True)
    write_outputs(tmp_path, "a", scan, result, glb=True, **BOTH)
    trimesh.creation.box().export(other := tmp_path / "other.glb")
    assert find_scans(tmp_path) == [other]
