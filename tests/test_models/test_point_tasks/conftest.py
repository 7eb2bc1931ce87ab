import pytest
import torch
from mmcv.ops import group_points, points_sampler
from mmdet3d.models.layers.pointnet_modules import point_fp_module, point_sa_module


def _gather(feats, index):
    """Map (B, C, N) and (B, ...) to (B, C, ...)."""
    return torch.stack([rows[:, at.long()] for rows, at in zip(feats, index, strict=True)])


def _distances(a, b):
    return (a[:, :, None] - b[:, None]).norm(dim=3)


def _farthest(xyz, count):
    chosen = torch.zeros(len(xyz), count, dtype=torch.long)
    gaps = torch.full(xyz.shape[:2], torch.inf)
    for step in range(1, count):
        last = xyz[torch.arange(len(xyz)), chosen[:, step - 1], None]
        gaps = gaps.minimum(_distances(last, xyz)[:, 0])
        chosen[:, step] = gaps.argmax(1)
    return chosen


def _ball_query(_, radius, k, xyz, centres):
    size = xyz.shape[1]
    rows = torch.where(_distances(centres, xyz) < radius, torch.arange(size), size)
    rows = torch.nn.functional.pad(rows, (0, k), value=size).topk(k, largest=False).values
    return torch.where(rows < size, rows, rows[..., :1])


@pytest.fixture
def mmcv_ops_by_brute_force(monkeypatch):
    """Lets mmdet3d's PointNet++ run on a CPU, with what mmcv's CUDA ops compute."""
    for module, name, function in [
        (points_sampler, "furthest_point_sample", _farthest),
        (group_points, "ball_query", _ball_query),
        (group_points, "grouping_operation", _gather),
        (point_sa_module, "gather_points", _gather),
        (point_fp_module, "three_nn", lambda a, b: _distances(a, b).topk(3, largest=False)),
        (
            point_fp_module,
            "three_interpolate",
            lambda x, at, w: (_gather(x, at) * w[:, None]).sum(3),
        ),
    ]:
        monkeypatch.setattr(module, name, function)
