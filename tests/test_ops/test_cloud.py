import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from msta3d.kernels.voxel_grid import SceneError
from msta3d.ops.cloud import Cloud
from msta3d.ops.grouping import blend_rows, interpolate, max_groups, max_scenes

SIZES = [900, 1, 5, 40]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
KINDS = dict(
    normal=lambda rng, n: rng.normal(size=(n, 3)),
    strays=lambda rng, n: rng.standard_cauchy((n, 3)),
    lattice=lambda rng, n: rng.integers(6, size=(n, 3)) * 0.1,  # Ties and copies.
    far=lambda rng, n: rng.normal(size=(n, 3)) * (1, 1, 0) + 5000,
)


def scenes_of(kind, sizes, seed=0):
    rng = np.random.default_rng(seed)
    return [KINDS[kind](rng, size).astype(np.float32) for size in sizes]


def cloud_of(scenes, device="cpu"):
    return Cloud(torch.from_numpy(np.concatenate(scenes)).to(device), list(map(len, scenes)))


def per_scene(rows, counts, sizes=SIZES):
    """Split rows by scene, and count them from each scene's first; -1 stays."""
    parts = np.split(rows.cpu().numpy(), np.cumsum(counts)[:-1])
    return [
        np.where(p < 0, p, p - at) for p, at in zip(parts, np.cumsum([0, *sizes]), strict=False)
    ]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
def test_each_sampled_point_is_the_farthest_from_those_before(kind, device):
    scenes = scenes_of(kind, SIZES)
    rows = cloud_of(scenes, device).farthest_points([600, 3, 5, 7])
    assert rows.device.type == device
    for xyz, chosen in zip(scenes, per_scene(rows, [600, 1, 5, 7]), strict=True):
        assert chosen[0] == 0 and len(set(chosen)) == len(chosen) and chosen.min() >= 0
        gaps = np.minimum.accumulate(cdist(xyz[chosen], xyz))[:-1]
        np.testing.assert_allclose(gaps[np.arange(len(gaps)), chosen[1:]], gaps.max(1), rtol=1e-6)


def test_sampling_a_sample_equals_sampling_it_afresh():
    sample = cloud_of(scenes_of("normal", SIZES)).sample([200] * 4)
    assert sample.sizes == [200, 1, 5, 40]
    afresh = Cloud(sample.xyz, sample.sizes)
    assert torch.equal(sample.farthest_points([20] * 4), afresh.farthest_points([20] * 4))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("k", "radius"), [(1, np.inf), (16, np.inf), (128, 0.55), (8, 0.25)])
@pytest.mark.parametrize("own", [True, False])
def test_neighbours_equal_brute_force(kind, k, radius, own, device):
    scenes = scenes_of(kind, SIZES)
    others = scenes if own else scenes_of(kind, [300, 4, 1, 70], seed=1)
    cloud = cloud_of(scenes, device)
    queries = cloud if own else cloud_of(others, device)
    found = per_scene(cloud.nearest(queries, k, radius), queries.sizes)
    padded = per_scene(cloud.ball_query(queries, k, radius), queries.sizes)
    for xyz, at, near, ball in zip(scenes, others, found, padded, strict=True):
        distances = cdist(at, xyz)
        expected = np.sort(np.pad(distances, ((0, 0), (0, k)), constant_values=np.inf))[:, :k]
        expected[expected > radius] = np.inf
        reached = np.where(near < 0, np.inf, np.take_along_axis(distances, near, 1))
        np.testing.assert_allclose(reached, expected, rtol=1e-6)
        assert all(len(set(row[row >= 0])) == (row >= 0).sum() for row in near)
        filled = np.where(near < 0, distances.min(1, keepdims=True), expected)
        np.testing.assert_allclose(np.take_along_axis(distances, ball, 1), filled, rtol=1e-6)


def test_threads_change_nothing(monkeypatch):
    def search():
        cloud = cloud_of(scenes_of("normal", SIZES))
        return cloud.nearest(cloud.sample([50] * 4), 4)

    alone = search()
    monkeypatch.setattr("msta3d.ops.cloud.THREADED_POINTS", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    assert torch.equal(search(), alone)


@pytest.mark.parametrize(
    "bad", [np.zeros((0, 3)), [[0, np.nan, 0]], [[np.inf, 0, 0]], [[1e30] * 3]]
)
def test_an_unusable_scene_is_named(bad):
    with pytest.raises(SceneError) as caught:
        cloud_of([np.ones((2, 3), np.float32), np.float32(bad)])
    assert caught.value.index == 1


def assert_same_with_gradients(actual, expected, inputs):
    grad = torch.randn_like(expected)
    results = ((y, *torch.autograd.grad(y, inputs, grad)) for y in (actual, expected))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("squared", [False, True])
def test_interpolation_equals_brute_force(squared, device):
    scenes, targets = scenes_of("normal", [30, 1, 2]), scenes_of("normal", [50, 3, 4], seed=1)
    targets[0][0] = scenes[0][7]
    feats, expected = torch.randn(33, 5, device=device, requires_grad=True), []
    for rows, xyz, at in zip(feats.split([30, 1, 2]), scenes, targets, strict=True):
        distances, near = rows.new_tensor(cdist(at, xyz)).topk(min(3, len(xyz)), largest=False)
        weights = 1 / (distances.square().clamp(min=1e-10) if squared else distances + 1e-8)
        expected.append(torch.einsum("mk,mkc->mc", weights / weights.sum(1, True), rows[near]))
    actual = interpolate(feats, cloud_of(scenes, device), cloud_of(targets, device), squared)
    assert_same_with_gradients(actual, torch.cat(expected), feats)


@pytest.mark.parametrize("groups", [1, 3])
def test_blending_equals_gathering(groups):
    values = torch.randn(20, groups, 9, requires_grad=True)
    weights, index = torch.randn(4, 11, 3, requires_grad=True), torch.randint(20, (4, 11))
    expected = torch.einsum("kmg,kmgc->mgc", weights, values[index].expand(-1, -1, 3, -1))
    assert_same_with_gradients(blend_rows(values, weights, index), expected, (values, weights))
    with pytest.raises(IndexError):
        blend_rows(values, weights, index + 20)


@pytest.mark.parametrize("channels", [1, 19])
def test_maxima_equal_torch(channels):
    rows = torch.randn(24, channels, requires_grad=True)
    assert_same_with_gradients(max_groups(rows, 4), rows.view(6, 4, -1).amax(1), rows)
    expected = torch.stack([part.amax(0) for part in rows.split([20, 1, 3])])
    assert_same_with_gradients(max_scenes(rows, [20, 1, 3]), expected, rows)
