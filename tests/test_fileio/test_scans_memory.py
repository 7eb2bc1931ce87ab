import numpy as np
import pandas as pd
import pytest
import torch
import trimesh
from PIL import Image

from msta3d.fileio.readers.arrays import scan_from_memory
from msta3d.structures.errors import InputError

XYZ = np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 2]])
RGB = np.uint8([[255, 0, 0], [0, 255, 0], [0, 0, 255]])
FACES = [[0, 1, 2]]


def check(given, rgb=RGB, faces=None, xyz=XYZ):
    scan = scan_from_memory(given)
    np.testing.assert_equal((scan.xyz, scan.rgb, scan.faces), (xyz, rgb, faces))
    return scan


def test_arrays_by_name():
    check(dict(points=XYZ, colors=RGB / 255))
    check(dict(points=XYZ.tolist(), colors=None), None)
    check(dict(coord=torch.tensor(XYZ, requires_grad=True), color=torch.tensor(RGB)))
    check(pd.DataFrame(np.c_[XYZ, RGB]))
    table = pd.DataFrame(np.c_[[7, 8, 9], RGB, XYZ], columns=["id", *"rgbxyz"])
    assert check(table).fields["id"].tolist() == [7, 8, 9]


def test_trimesh():
    check(trimesh.PointCloud(XYZ, RGB))
    check(trimesh.PointCloud(XYZ), None)
    check(trimesh.Trimesh(XYZ, FACES), None, FACES)
    check(mesh := trimesh.Trimesh(XYZ, FACES, vertex_colors=RGB), RGB, FACES)
    image = Image.fromarray(RGB[None])
    visual = trimesh.visual.TextureVisuals([[0, 0], [0.5, 0], [1, 0]], image=image)
    check(trimesh.Trimesh(XYZ, FACES, visual=visual), RGB, FACES)
    scene = trimesh.Scene()
    scene.add_geometry(mesh, transform=trimesh.transformations.translation_matrix([5, 5, 5]))
    check(scene, RGB, FACES, XYZ + 5)


def test_open3d():
    o3d = pytest.importorskip("open3d", exc_type=ImportError)
    vectors = o3d.utility.Vector3dVector
    cloud = o3d.geometry.PointCloud(vectors(XYZ))
    mesh = o3d.geometry.TriangleMesh(vectors(XYZ), o3d.utility.Vector3iVector(FACES))
    for rgb in (None, RGB):
        if rgb is not None:
            cloud.colors = mesh.vertex_colors = vectors(rgb / 255)
        check(cloud, rgb)
        check(mesh, rgb, FACES)
        check(o3d.t.geometry.PointCloud.from_legacy(cloud), rgb)
        check(o3d.t.geometry.TriangleMesh.from_legacy(mesh), rgb, FACES)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (object(), "<object .* holds no table of points"),
        (np.zeros((2, 5, 3)), "give a batch as a list"),
        (dict(points=XYZ, colors=RGB[:2]), r"colours have shape \(2, 3\)"),
        (dict(a=XYZ, b=RGB), "no array named xyz"),
    ],
)
def test_other_things_are_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        scan_from_memory(given)
