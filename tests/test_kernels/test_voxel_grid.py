from itertools import product

import pytest
import torch

from msta3d.kernels import voxel_grid
from msta3d.kernels.voxel_grid import SceneError, search_neighbours, unpack_keys, voxelize


@pytest.mark.parametrize("seed", range(4))
def test_voxels_and_neighbours_equal_brute_force(seed):
    torch.manual_seed(seed)
    sizes = [200, 1, 90]
    xyz = torch.randn(sum(sizes), 3) + 100
    grid, point_to_voxel = voxelize(xyz, sizes, 0.5)
    coords = unpack_keys(grid.keys)
    expected = [
        (b, *cell)
        for b, scene in enumerate(xyz.split(sizes))
        for cell in ((scene - scene.amin(0)) * 2).long().tolist()
    ]
    assert list(map(tuple, coords[point_to_voxel].tolist())) == expected
    rows = {tuple(cell): row for row, cell in enumerate(coords.tolist())}
    assert len(rows) == len(grid)
    table = [
        [rows.get((b, x + i, y + j, z + k), -1) for b, x, y, z in rows]
        for i, j, k in product((-1, 0, 1), repeat=3)
    ]
    assert grid.neighbours.table.tolist() == search_neighbours(grid.keys).tolist() == table


def test_only_the_last_slice_of_an_odd_axis_is_dropped():
    grid, _ = voxelize(torch.tensor([[0.0, 0, 0], [1, 3, 0], [4, 0, 0]]), [3], 1.0, min_shape=2)
    assert grid.shape == (5, 4, 2)
    for drop, parents in ((True, [0, 1, -1]), (False, [0, 1, 2])):
        coarse, _, up = grid.pyramid(1, drop)[0]
        assert up.table.amax(0).tolist() == parents
        assert coarse.shape == (2 if drop else 3, 2, 1)


@pytest.mark.parametrize(
    ("value", "cause"), [(torch.nan, "not finite"), (torch.inf, "not finite"), (5e3, "in metres")]
)
def test_an_unusable_scene_is_identified(value, cause):
    xyz = torch.rand(10, 3)
    xyz[7, 1] = value
    with pytest.raises(SceneError, match=cause) as caught:
        voxelize(xyz, [5, 5], 0.02)
    assert caught.value.index == 1


@pytest.mark.parametrize("drop_border", [False, True])
def test_the_padded_search_of_a_gpu_gives_the_same_levels(monkeypatch, drop_border):
    torch.manual_seed(0)
    xyz, results = torch.rand(300, 3) * torch.tensor([21, 11, 7]), []
    for _ in range(2):
        grid, point_to_voxel = voxelize(xyz, [200, 100], 1.0)
        levels = [(g.keys, down.table, up.table) for g, down, up in grid.pyramid(4, drop_border)]
        results.append((grid.keys, point_to_voxel, levels))
        monkeypatch.setattr(voxel_grid, "_unique", voxel_grid.padded_unique)
    torch.testing.assert_close(*results)
