import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from msta3d.ops.superpoints.adjacency import (
    CELL,
    EDGE_VALUES,
    MOST_PAIRS,
    NODE_VALUES,
    REACH,
    SIDE,
    superpoint_graph,
)

LIGHT, PATCHES, UPWARDS, TOP, FRONT, BEHIND = 0, 8, 10, 14, 15, 16  # Columns of the nodes.
GAP, BEND, BRIGHTER, RISE, RISE_BACK = 1, 3, 7, 14, 22  # Of the edges.


def graph_of(xyz, ids, colour=0.0):
    points = np.c_[xyz, np.broadcast_to(colour, (3, len(xyz))).T].astype(np.float32)
    return superpoint_graph(points, np.asarray(ids), max(ids) + 1)


def touching(graph):
    return sorted(map(tuple, graph.pairs[0].tolist()))


def edge(graph, first, second):
    (row,) = graph.edges[(graph.pairs == (first, second)).all(2)]
    return row


def box(low, high, spacing=0.03):
    """Points on a box, and their faces: low x, high x, low y, high y, bottom and top."""
    steps = [np.arange(a + spacing / 2, b, spacing) for a, b in zip(low, high, strict=True)]
    faces = [
        np.stack(np.meshgrid(*steps[:axis], [end[axis]], *steps[axis + 1 :]), -1).reshape(-1, 3)
        for axis in range(3)
        for end in (low, high)
    ]
    return np.concatenate(faces), np.repeat(range(6), list(map(len, faces)))


@pytest.fixture(scope="module")
def room():
    """Walls 0 to 3, floor 4 and ceiling 5, and a crate with the sides 6 to 9 and the top 10."""
    (shell, faces), (crate, sides) = box((0, 0, 0), (4, 3, 2.5)), box((1, 1, 0), (2, 1.7, 0.6))
    xyz, ids = np.r_[shell, crate], np.r_[faces, 6 + sides.clip(max=4)]
    hidden = ((xyz > (1, 1, -1)) & (xyz < (2, 1.7, 0.001))).all(1)
    return xyz[~hidden] + 0.013, ids[~hidden]


@pytest.mark.parametrize("shift", [0, -3.3, 900])
def test_pairs_and_gaps_equal_brute_force(shift):
    rng = np.random.default_rng(0)
    xyz = (rng.random((1500, 3)) * (3, 2, 0.4) + shift).astype(np.float32).astype(float)
    ids = cdist(xyz, xyz[:60]).argmin(1)
    patches = pd.DataFrame(xyz).groupby([ids, *np.floor(xyz / CELL).T]).mean()
    keys = np.array(patches.index.tolist())
    gaps = cdist(patches, patches)
    near = (gaps < REACH) & (cdist(keys[:, 1:], keys[:, 1:], "chebyshev") <= 1)
    first, second = np.nonzero(near & (keys[:, :1] < keys[:, 0]))
    least = pd.Series(gaps[first, second]).groupby([keys[first, 0], keys[second, 0]]).min()

    graph = graph_of(xyz, ids)
    assert touching(graph) == least.index.tolist() and len(least) > 100
    found = [(edge(graph, *pair)[GAP] + 1.5) / 30 for pair in least.index]
    np.testing.assert_allclose(found, least, atol=1e-4)
    np.testing.assert_array_equal(graph.pairs[1], graph.pairs[0][:, ::-1])
    np.testing.assert_array_equal(graph.edges[0, :, 13:21], graph.edges[1, :, 21:])


def test_normals_face_into_the_room_and_out_of_the_crate(room):
    graph = graph_of(*room)
    np.testing.assert_allclose(
        graph.nodes[:, UPWARDS], [0] * 4 + [1, -1] + [0] * 4 + [1], atol=0.01
    )
    assert (graph.nodes[:, FRONT] > 2 * graph.nodes[:, BEHIND]).all()
    for wall in range(4):  # The floor's middle lies in front of each.
        assert edge(graph, wall, 4)[RISE] > 0.5


def test_corners_of_the_room_are_concave_and_those_of_the_crate_convex(room):
    graph = graph_of(*room)
    assert len(touching(graph)) == 12 + 4 + 8
    for first, second in touching(graph):
        values = edge(graph, first, second)
        assert np.sign(values[RISE]) == (-1 if first >= 6 else 1)
        if not first < 6 <= second:  # The floor's middle lies behind some sides of the crate.
            assert np.sign(values[RISE_BACK]) == np.sign(values[RISE])
        assert abs(values[BEND]) < 0.01


def test_a_step_in_brightness_has_its_sign(room):
    xyz, ids = room
    graph = graph_of(xyz, ids, np.where(ids == 10, 0.6, -0.2))
    assert graph.nodes[[6, 10], LIGHT] == pytest.approx(1 + 1.5 * np.log([0.5, 0.9]), abs=1e-4)
    assert edge(graph, 6, 10)[BRIGHTER] == -edge(graph, 10, 6)[BRIGHTER] > 1
    assert edge(graph, 6, 8)[BRIGHTER] == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(("degrees", "mirror"), [(90, 1), (0, -1), (33, 1), (200, -1)])
def test_turning_and_mirroring_change_little(room, degrees, mirror):
    xyz, ids = room
    turned = Rotation.from_euler("z", degrees, degrees=True).apply(xyz * (mirror, 1, 1))
    before, after = graph_of(xyz, ids, ids / 10), graph_of(turned, ids, ids / 10)
    assert touching(before) == touching(after)
    edges = [[edge(graph, *pair) for pair in touching(before)] for graph in (before, after)]
    for first, second in ((before.nodes, after.nodes), np.array(edges)):
        assert np.abs(first - second).mean() < 0.1 * first.std()


def test_doubled_points_change_nothing(room):
    xyz, ids = room
    doubled = graph_of(xyz.repeat(2, 0), ids.repeat(2))
    for one, other in zip(graph_of(xyz, ids), doubled, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-3)


@pytest.mark.parametrize(
    ("xyz", "ids"),
    [
        ([[0, 0, 0]], [0]),
        ([[0, 0, 0], [0.05, 0, 0], [1, 1, 1]], [0, 0, 0]),
        ([[0, 0, 0], [0.3, 0, 0]], [0, 1]),
        ([[0.01, 0, 0], [0.01 + SIDE * CELL, 0, 0]], [0, 1]),
        ([[0, 0, 0], [1e12, -1e12, 1e12]], [0, 1]),
    ],
)
def test_superpoints_that_touch_nothing(xyz, ids):
    graph = graph_of(np.array(xyz), ids)
    assert graph.nodes.shape == (max(ids) + 1, NODE_VALUES) and np.isfinite(graph.nodes).all()
    assert (graph.pairs.shape, graph.edges.shape) == ((2, 0, 2), (2, 0, EDGE_VALUES))


def test_a_superpoint_larger_than_the_table_keeps_every_patch():
    z = (np.arange(200) + 0.5) * CELL
    (values,) = graph_of(np.c_[0 * z, 0 * z, z], [0] * 200).nodes
    assert values[[PATCHES, TOP]] == pytest.approx([np.log(200) - 2.5, 2 * np.ptp(z)], abs=1e-4)


def test_a_high_roof_does_not_block_the_rays_from_the_floor():
    xyz, faces = box((0, 0, 0), (4, 4, 6.75), 0.05)
    hall, bare = (graph_of(xyz[faces < count], faces[faces < count]) for count in (6, 5))
    assert hall.nodes[4, FRONT] == bare.nodes[4, FRONT] > 1


def test_noise_gets_a_bounded_number_of_pairs():
    graph = graph_of(np.zeros((100, 3)), np.arange(100))
    assert len(set(touching(graph))) == 100 * MOST_PAIRS and np.isfinite(graph.edges).all()
