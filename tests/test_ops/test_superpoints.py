import json

import numpy as np
import pytest
from plyfile import PlyData
from scipy.spatial.distance import cdist

from msta3d.ops.neighbours import nearest_neighbours, split_cells
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def purity(superpoints, labels):
    """The share of points that have their superpoint's most frequent label."""
    table = np.zeros((superpoints.max() + 1, labels.max() + 1))
    np.add.at(table, (superpoints, labels), 1)
    return table.max(1).sum() / len(labels)


def assert_same_partition(one, other):
    for a, b in zip(one.T, other.T, strict=True):
        assert purity(a, b) == purity(b, a) == 1


def assert_numbered(superpoints):
    assert superpoints.dtype == np.int64
    for column in superpoints.T:
        assert np.array_equal(np.unique(column), np.arange(column.max(initial=-1) + 1))


def room(per_square_metre=3000, seed=0):
    """A floor (0), two boxes (1, 2), a wall (3) and a flush poster (4) that only colour shows."""
    rng = np.random.default_rng(seed)
    sides = [(0, (0, 0, 0), (3, 3, 0)), (3, (0, 0, 0), (3, 0, 2))]
    for label, corner, size in [(1, (0.5, 1, 0), 0.6), (2, (2, 2, 0), 0.3)]:
        for axis, far in [(0, 0), (0, 1), (1, 0), (1, 1), (2, 1)]:
            step = size * np.eye(3)[axis]
            sides.append((label, corner + far * step, size - step))
    xyz, labels = [], []
    for label, corner, span in sides:
        count = int(per_square_metre * np.prod([length for length in span if length]))
        xyz.append(corner + rng.random((count, 3)) * span)
        labels += [label] * count
    xyz, labels = np.concatenate(xyz), np.array(labels)
    labels[(labels == 3) & (abs(xyz[:, [0, 2]] - 1.2) < 0.2).all(1)] = 4
    rgb = np.where(labels[:, None] == 4, (200, 40, 40), 150) + rng.integers(-5, 6, xyz.shape)
    return (xyz + rng.normal(0, 0.001, xyz.shape)).round(5), rgb.astype(np.uint8), labels


def ceiling_iou(superpoints, labels, label):
    mask = np.bincount(superpoints, labels == label) > np.bincount(superpoints) / 2
    return (mask[superpoints] & (labels == label)).sum() / (
        mask[superpoints] | (labels == label)
    ).sum()


def terrain(seed=0, side=36):
    """A mesh of noisy terraces."""
    rng = np.random.default_rng(seed)
    x, y = np.mgrid[:side, :side]
    xyz = np.stack([x, y, rng.integers(0, 4, (side, side))[x // 9, y // 9]], -1).reshape(-1, 3)
    a = (x * side + y)[:-1, :-1].ravel()
    faces = np.concatenate([np.c_[a, a + side, a + 1], np.c_[a + 1, a + side, a + side + 1]])
    return 0.03 * (xyz + rng.normal(0, 0.03, xyz.shape) + np.sin(xyz[:, ::-1] / 2) / 2), faces


def plain_segmentator(xyz, faces, k, min_size):
    """ScanNet's Segmentator, step by step, on sets."""
    touching = [[] for _ in xyz]
    for face in faces:
        normal = np.cross(xyz[face[1]] - xyz[face[0]], xyz[face[2]] - xyz[face[0]])
        for vertex in face:
            touching[vertex].append(normal / np.linalg.norm(normal))
    normals = [np.mean(units, 0) for units in touching]
    edges = []
    for i, j, m in faces:
        for a, b in (i, j), (i, m), (m, j):
            weight = 1 - normals[a] @ normals[b]
            edges.append((weight**2 if normals[b] @ (xyz[b] - xyz[a]) > 0 else weight, a, b))
    edges.sort()
    part = [{vertex} for vertex in range(len(xyz))]
    limit = [k] * len(xyz)

    def join(a, b, weight):
        union = part[a] | part[b]
        for vertex in union:
            part[vertex], limit[vertex] = union, weight + k / len(union)

    for weight, a, b in edges:
        if part[a] is not part[b] and weight <= limit[a] and weight <= limit[b]:
            join(a, b, weight)
    for weight, a, b in edges:
        if part[a] is not part[b] and min(len(part[a]), len(part[b])) < min_size:
            join(a, b, weight)
    return [min(members) for members in part]


@pytest.mark.parametrize("seed", range(3))
def test_mesh_method_is_the_segmentator(seed):
    xyz, faces = terrain(seed)
    superpoints = compute_superpoints(xyz, faces=faces)
    plain = [plain_segmentator(xyz, faces, *scale) for scale in [(0.01, 20), (0.1, 40)]]
    assert_same_partition(superpoints, np.transpose(plain))
    assert_numbered(superpoints)
    assert superpoints[:, 0].max() > superpoints[:, 1].max() > 3


def test_mesh_method_agrees_with_scannets_own_segments(real_data):
    stem = real_data / "scannet_raw/scans/scene0000_00/scene0000_00_vh_clean_2"
    mesh = PlyData.read(f"{stem}.ply", known_list_len={"face": {"vertex_indices": 3}})
    xyz = np.stack([mesh["vertex"][axis] for axis in "xyz"], 1)
    fine = compute_superpoints(xyz, faces=mesh["face"]["vertex_indices"])[:, 0]
    with open(f"{stem}.0.010000.segs.json") as file:
        theirs = np.unique(json.load(file)["segIndices"], return_inverse=True)[1]
    assert min(purity(fine, theirs), purity(theirs, fine)) > 0.995


def test_vertices_repeated_for_every_face_and_map_coordinates_change_nothing():
    xyz, faces = terrain()
    soup = compute_superpoints(xyz[faces.ravel()] + 5e6, faces=np.arange(faces.size).reshape(-1, 3))
    assert_same_partition(soup, compute_superpoints(xyz, faces=faces)[faces.ravel()])


def test_faces_without_area_and_vertices_without_faces_or_position():
    xyz, faces = terrain()
    loose = room(300)[0]
    extra = [[5, 5, 5], [7, 8, 8], [0, 1, len(xyz)]]
    found = compute_superpoints(np.r_[xyz, [[np.nan] * 3], loose], faces=np.r_[faces, extra])
    meshed, missing, rest = np.split(found, [len(xyz), len(xyz) + 1])
    assert (missing == -1).all()
    assert purity(meshed[:, 0], compute_superpoints(xyz, faces=faces)[:, 0]) > 0.99
    assert_same_partition(rest, compute_superpoints(loose))
    assert (rest.min(0) == meshed.max(0) + 1).all()


@pytest.mark.parametrize("faces", [[], [[0, 0, 0]], [[0, 1, 2]], [[0, 1, 3]]])
def test_meshes_with_no_usable_face(faces):
    found = compute_superpoints([[0, 0, 0], [1, 0, 0], [2, 0, 0], [np.inf, 0, 0]], faces=faces)
    assert_numbered(found[:3])
    assert (found[3] == -1).all()


def test_cloud_superpoints_keep_objects_apart_at_any_density():
    counts = []
    for density in 1500, 5000, 30_000:
        xyz, rgb, labels = room(density)
        superpoints = compute_superpoints(xyz, rgb)
        assert_numbered(superpoints)
        fine, coarse = superpoints.T
        assert min(ceiling_iou(fine, labels, label) for label in range(5)) > 0.85
        assert purity(fine, coarse) == 1
        assert coarse.max() < fine.max()
        counts.append(fine.max() + 1)
    assert max(counts) < min(150, 2 * counts[0])


@pytest.mark.parametrize("unit", [1, 1000])
def test_shape_alone_finds_the_boxes_even_in_millimetres(unit):
    xyz, _, labels = room()
    fine = compute_superpoints(xyz * unit)[:, 0]
    assert min(ceiling_iou(fine, labels, label) for label in (1, 2)) > 0.85
    assert fine.max() < len(xyz) / 50


def test_order_place_and_missing_rows_change_nothing():
    xyz, rgb, _ = room()
    xyz = xyz.round(4)
    expected = compute_superpoints(xyz, rgb)
    order = np.random.default_rng(0).permutation(len(xyz))
    assert np.array_equal(compute_superpoints(xyz[order], rgb[order]), expected[order])
    assert np.array_equal(compute_superpoints(xyz + np.array([5e6, -5e6, 300]), rgb), expected)
    holed = xyz.repeat(2, 0)
    holed[1::2, 1] = np.nan
    found = compute_superpoints(holed, rgb.repeat(2, 0))
    assert np.array_equal(found[::2], expected)
    assert (found[1::2] == -1).all()


def test_blocks_of_a_large_cloud_leave_no_seams(monkeypatch):
    xyz, rgb, labels = room()
    whole = compute_superpoints(xyz, rgb)
    monkeypatch.setattr("msta3d.ops.superpoints.cloud.BLOCK", 700)
    blocked = compute_superpoints(xyz, rgb)
    assert_numbered(blocked)
    assert blocked.max() < 1.3 * whole.max()
    assert min(ceiling_iou(blocked[:, 0], labels, label) for label in range(5)) > 0.85


def test_repeated_points_change_nothing():
    xyz, rgb, _ = room()
    found = compute_superpoints(xyz.repeat(12, 0), rgb.repeat(12, 0))
    assert np.array_equal(found, compute_superpoints(xyz, rgb).repeat(12, 0))


def test_far_outliers_stand_alone():
    xyz, _, labels = room()
    strays = [[50, 0, 0], [5e6, 1, 0], [-3e38, 0, 0], [1e308, 1e308, -1e308]]
    found = compute_superpoints(np.r_[xyz, strays])
    for column in found.T:
        assert (np.bincount(column)[column[-4:]] == 1).all()
    assert ceiling_iou(found[:-4, 0], labels, 2) > 0.85


@pytest.mark.parametrize("count", [0, 1, 2, 3, 9, 500])
@pytest.mark.parametrize("dimensions", range(4))
def test_tiny_and_flat_clouds(count, dimensions):
    xyz = np.random.default_rng(count).random((count, 3)) * (np.arange(3) < dimensions)
    found = compute_superpoints(xyz, np.zeros((count, 3), np.uint8))
    assert found.shape == (count, 2)
    assert_numbered(found)
    assert dimensions == 3 or found.max(initial=0) < 10


@pytest.mark.parametrize(
    "arguments",
    [
        dict(xyz=np.zeros((4, 2))),
        dict(xyz=np.eye(3), rgb=np.zeros((2, 3))),
        dict(xyz=np.eye(3), rgb=np.zeros((3, 4))),
        dict(xyz=np.eye(3), rgb=np.full((3, 3), np.nan)),
        dict(xyz=np.eye(3), faces=[[0, 1, 3]]),
        dict(xyz=np.eye(3), faces=[[0, 1, 2, 0]]),
    ],
)
def test_arrays_that_disagree_are_refused(arguments):
    with pytest.raises(InputError):
        compute_superpoints(**arguments)


def test_quality_on_real_scans(real_data):
    ious, counts = [], []
    for path in sorted(real_data.glob("scannet_sampled/*.npz")):
        scan = dict(np.load(path))
        fine = compute_superpoints(scan["xyz"], scan["rgb"])[:, 0]
        counts.append(fine.max() + 1)
        objects = scan["instance"][~np.isin(scan["semantic"], (0, 1, 2, 22))]
        ids = np.flatnonzero(np.bincount(objects) >= 100)
        ious += [ceiling_iou(fine, scan["instance"], label) for label in ids]
    assert np.mean(counts) <= 1000
    assert np.mean(ious) > 0.835


@pytest.mark.parametrize(("count", "k"), [(1, 1), (5, 5), (700, 8), (700, 40)])
@pytest.mark.parametrize("lattice", [False, True])
def test_neighbours_match_brute_force(count, k, lattice):
    xyz = np.random.default_rng(k).standard_cauchy((count, 3))
    xyz = xyz.round() if lattice else xyz
    order, tree = split_cells(((xyz - xyz.min()) * 50).astype(np.int64), 24)
    assert sorted(order) == list(range(count))
    near = nearest_neighbours(xyz[order], tree, k)
    distances = cdist(xyz[order], xyz[order])
    np.testing.assert_allclose(
        np.take_along_axis(distances, near, 1), np.sort(distances)[:, :k], rtol=1e-6
    )
    assert all(len(set(row)) == k for row in near)
