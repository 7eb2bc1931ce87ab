"""The point kernels and backbones on a CPU, beside fpsample and pykdtree where installed."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec

import numba
import numpy as np
import torch
from scipy.spatial import cKDTree

from baselines.point_transformer import literal_forward
from benchmarks import recipes
from benchmarks.comparison import Case, Comparison, Side, command
from msta3d.fileio.scans import read_scan
from msta3d.models.backbones.point_transformer import PointTransformerBackbone
from msta3d.ops.cloud import Cloud
from msta3d.structures.point_batch import PointBatch


def _points(case: Case) -> np.ndarray:
    room = read_scan(case.scene.ply)
    return np.column_stack([room.xyz, room.rgb / 127.5 - 1]).astype(np.float32)


def _cloud(xyz: np.ndarray) -> Cloud:
    return Cloud(torch.from_numpy(xyz), [len(xyz)])


@numba.njit(fastmath=True)
def _plain_loop(x: np.ndarray, y: np.ndarray, z: np.ndarray, count: int) -> np.ndarray:
    chosen, gaps = np.zeros(count, np.int64), np.full(len(x), 1e30, np.float32)
    for step in range(1, count):
        last = chosen[step - 1]
        cx, cy, cz, widest = x[last], y[last], z[last], np.float32(-1)
        for i in range(len(x)):
            gaps[i] = min(gaps[i], (x[i] - cx) ** 2 + (y[i] - cy) ** 2 + (z[i] - cz) ** 2)
            if gaps[i] > widest:
                widest, chosen[step] = gaps[i], i
    return chosen


def _sample(how: str, xyz: np.ndarray) -> np.ndarray:
    count = len(xyz) // 4
    if how == "ours":
        return _cloud(xyz).farthest_points([count]).numpy()
    if how == "compiled loop":
        return _plain_loop(*xyz.T.copy(), count)
    return import_module("fpsample").bucket_fps_kdline_sampling(xyz, count, int(how[-1]), 0)


def _search(how: str, xyz: np.ndarray) -> np.ndarray:
    if how == "ours":
        cloud = _cloud(xyz)
        return cloud.nearest(cloud, 16).numpy()
    if how == "scipy":
        return cKDTree(xyz).query(xyz, 16)[1]
    return import_module("pykdtree.kdtree").KDTree(xyz).query(xyz, 16)[1]


def _on_positions(work: Callable, case: Case) -> Callable:
    """Hand over bare positions, so that building a tree is on the clock."""
    xyz = _points(case)[:, :3].copy()
    return lambda: (xyz, work(xyz))


def _coverage(result: tuple) -> dict:
    """Ties, and fpsample's first point, lead to other samples that cover equally well."""
    xyz, rows = result
    return dict(widest_gap=cKDTree(xyz[rows]).query(xyz)[0].max())


def _reach(result: tuple) -> dict:
    xyz, near = result
    return dict(reach=np.linalg.norm(xyz[near[:, -1]] - xyz, axis=1))


def _sides(work: Callable, names: list[str], digest: Callable) -> list[Side]:
    names = [
        n for n in names if n.split()[0] not in ("fpsample", "pykdtree") or find_spec(n.split()[0])
    ]
    return [Side(n, partial(_on_positions, partial(work, n)), digest, n != "ours") for n in names]


def sampling(case: Case) -> Iterator[Comparison]:
    """Farthest point sampling."""
    names = ["ours", "compiled loop", "fpsample h=7", "fpsample h=9"]
    yield Comparison("Sampling a quarter", _sides(_sample, names, _coverage), 0.02)


def neighbours(case: Case) -> Iterator[Comparison]:
    """Each point's nearest points."""
    yield Comparison("16 neighbours", _sides(_search, ["ours", "scipy", "pykdtree"], _reach), 1e-5)


def _step(literal: bool, case: Case) -> Callable:
    points = torch.from_numpy(_points(case))
    backbone, head = PointTransformerBackbone(), torch.nn.Linear(32, 13)
    if len(points) < 4096:  # The warm-up is too small for five stages.
        points = torch.cat([points, points + 1])
    labels = torch.randint(13, (len(points),))
    optimizer = torch.optim.SGD([*backbone.parameters(), *head.parameters()], 0.01, 0.9)

    def step() -> dict:
        feats = (
            literal_forward(backbone, points) if literal else backbone(PointBatch.pack([points]))
        )
        loss = torch.nn.functional.cross_entropy(head(feats), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return dict(loss=loss.item())

    return step


def transformer_step(case: Case) -> Iterator[Comparison]:
    """A training step of the full Point Transformer."""
    sides = [
        Side("ours", partial(_step, False), dict),
        Side("literal torch", partial(_step, True), dict, baseline=True),
    ]
    yield Comparison("Point Transformer step", sides, tolerance=1e-4)


def _segment(backbone: str, case: Case) -> Callable:
    weights = recipes.checkpoint(case, f"msta3d_{backbone}_1xb2-512e_scannet")
    options = "--checkpoint", weights, "--out", case.scratch() / "out"
    return command(case, "msta3d", "segment", case.scene.source, *options)


def backbone_memory(case: Case) -> Iterator[Comparison]:
    """`msta3d segment` on a real scan as it is, with each backbone at random weights."""
    if case.scene.source:
        names = "unet", "pointnet", "pointnet2", "point-transformer"
        sides = [Side(name, partial(_segment, name)) for name in names]
        yield Comparison("msta3d segment, by backbone", sides, warm_up=False, repeats=0)
