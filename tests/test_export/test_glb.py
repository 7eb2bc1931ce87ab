import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from fixtures.box_room import box_room
from msta3d.export import glb
from msta3d.export.outputs import write_outputs
from msta3d.fileio.scans import read_scan
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan

ON_A_MAP = Frame(0.3048, (0, 0, 1), (4e5, 5e6, 300))
VALIDATE = """
const files = process.argv.slice(1).map((file) => require("fs").readFileSync(file));
Promise.all(files.map((bytes) => require("gltf-validator").validateBytes(new Uint8Array(bytes))))
  .then((reports) => console.log(JSON.stringify(reports.map((report) => report.issues))));
"""


def write(folder, scan, result, stem="a"):
    return write_outputs(folder, stem, scan, result, glb=True)[-1]


@pytest.mark.parametrize("mesh", [False, True])
@pytest.mark.parametrize("frame", [Frame(), Frame(0.001, (0, 1, 0)), ON_A_MAP])
def test_named_nodes_stand_upright_in_metres(tmp_path, mesh, frame):
    scan, result, kinds = box_room(mesh, frame=frame)
    scene = trimesh.load(write(tmp_path, scan, result), process=False)
    nodes = {"000_wardrobe": "wardrobe", "001_table": "table", "002_object": "door"}
    nodes |= {name: name for name in ("wall", "floor", "ceiling")}
    assert set(scene.graph.nodes_geometry) == {*nodes, "other"}
    origin = np.array(scene.metadata["origin"])
    assert origin.any() == (frame is ON_A_MAP) and np.abs(scene.bounds).max() < 10
    x, y, z = (frame.to_model(scan.xyz) + frame.origin).T
    for node, kind in nodes.items():
        matrix, name = scene.graph[node]
        part = scene.geometry[name]
        xyz = trimesh.transform_points(part.vertices, matrix) + origin
        np.testing.assert_allclose(xyz, np.c_[x, z, -y][kinds == kind], 0, 1e-5)
        assert isinstance(part, trimesh.Trimesh) == mesh
    if mesh:
        assert scene.geometry["001_table"].area == pytest.approx(1.5 + 5 * 0.73)


def test_colours_are_linear_and_come_back(tmp_path):
    scan, result, _ = box_room(mesh=True)
    path = write(tmp_path, scan, result)
    table = trimesh.load(path, process=False).geometry["001_table"]
    assert table.visual.vertex_attributes["color"][0] == pytest.approx((0, 0.2159, 0), abs=1e-4)
    assert sorted(read_scan(path).rgb.tolist()) == sorted(scan.rgb.tolist())


def test_too_large_a_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(glb, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match=r"a\.glb would be over"):
        write(tmp_path, *box_room(mesh=True)[:2])


def test_the_khronos_validator_finds_nothing(tmp_path):
    probe = ["node", "-e", "require('gltf-validator')"]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs node, and the npm package gltf-validator on its NODE_PATH")
    scan, result, _ = box_room(mesh=True)
    holed = scan.xyz.copy()
    holed[::7] = np.nan
    cases = [
        box_room(frame=ON_A_MAP)[:2],
        (scan, replace(result, classes=('"椅子"', "", "<a>"))),
        (Scan(holed, None, scan.faces), result),
        (Scan(scan.xyz * np.nan), result),
    ]
    paths = [write(tmp_path, *case, str(number)) for number, case in enumerate(cases)]
    printed = subprocess.check_output(["node", "-e", VALIDATE, *paths])
    assert [report["messages"] for report in json.loads(printed)] == [[]] * len(cases)
