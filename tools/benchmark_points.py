"""Time the point kernels and Point Transformer beside the usual ways, for docs/backbones.md.

It needs Linux and the `dev` extra, and compares with fpsample and pykdtree where they are
installed. The exit status is 1 if a side failed or two disagreed.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["OMP_NUM_THREADS"] = "1"  # The libraries read it on import.

import numba
import numpy as np
import torch
from baselines.point_transformer import literal_forward
from benchmarks.harness import Case, Comparison, Side, compare, count_commands
from benchmarks.report import Report, hardware
from benchmarks.scenes import Scene, resized, unseen_room
from mmdet3d.registry import MODELS
from mmengine import Config
from mmengine.registry import init_default_scope
from scipy.spatial import cKDTree

import msta3d.plugin  # noqa: F401
from msta3d.apis.configs import config_path
from msta3d.fileio.checkpoint import describe
from msta3d.fileio.scans import read_scan
from msta3d.models.backbones import PointTransformerBackbone
from msta3d.ops.cloud import Cloud
from msta3d.structures.label_sets import label_set
from msta3d.structures.point_batch import PointBatch

Work = Callable[[], object]


def points_of(case: Case) -> np.ndarray:
    room = resized(unseen_room(0), case.scene.points)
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


def _on_positions(work: Callable, case: Case) -> Work:
    """Hand over bare positions, so that building a tree is on the clock."""
    xyz = points_of(case)[:, :3].copy()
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


def sampling() -> Comparison:
    names = ["ours", "compiled loop", "fpsample h=7", "fpsample h=9"]
    return Comparison("sampling a quarter", _sides(_sample, names, _coverage), 0.02)


def neighbours() -> Comparison:
    return Comparison("16 neighbours", _sides(_search, ["ours", "scipy", "pykdtree"], _reach), 1e-5)


def _step(literal: bool, case: Case) -> Work:
    points = torch.from_numpy(points_of(case))
    backbone, head = PointTransformerBackbone(), torch.nn.Linear(32, 13)
    if len(points) < 4096:  # The warm-up is too small for five stages.
        points = torch.cat([points, points + 1])
    labels = torch.randint(13, (len(points),))
    optimizer = torch.optim.SGD([*backbone.parameters(), *head.parameters()], 0.01, 0.9)

    def step() -> float:
        feats = (
            literal_forward(backbone, points) if literal else backbone(PointBatch.pack([points]))
        )
        loss = torch.nn.functional.cross_entropy(head(feats), labels)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step


def _loss(value: float) -> dict:
    return dict(loss=value)


def step() -> Comparison:
    sides = [
        Side("ours", partial(_step, False), _loss),
        Side("literal torch", partial(_step, True), _loss, True),
    ]
    return Comparison("Point Transformer step", sides, 1e-4)


def _segment(backbone: str, case: Case) -> Work:
    cfg = Config.fromfile(config_path(f"msta3d_{backbone}_1xb2-512e_scannet"))
    meta = dict(msta3d=describe(label_set("scannet").classes, cfg.to_dict()))
    weights, out = case.scene.root / f"{backbone}.pth", case.scene.root / backbone
    torch.save(dict(state_dict=MODELS.build(cfg.model).state_dict(), meta=meta), weights)
    count_commands()
    command = [
        sys.executable,
        "-m",
        "msta3d",
        "segment",
        case.data,
        "--checkpoint",
        weights,
        "--out",
        out,
    ]
    return partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def segment() -> Comparison:
    names = ["unet", "pointnet", "pointnet2", "point-transformer"]
    sides = [Side(name, partial(_segment, name)) for name in names]
    return Comparison("msta3d segment, random weights", sides, warm_up=False, repeats=0)


def main() -> None:
    stages = {stage.__name__: stage for stage in (sampling, neighbours, step, segment)}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=stages, default=list(stages))
    add("--sizes", nargs="+", type=int, default=[40_000, 400_000], help="a step takes the first")
    add("--repeats", type=int, default=3, help="the plain sampling loop is slow on large sizes")
    add("--scan", type=Path, help="the scan to segment; without it, that stage is left out")
    add("--json", type=Path, default=Path("work_dirs/benchmark_points.json"))
    args = parser.parse_args()
    init_default_scope("mmdet3d")
    report, passed = Report(args.json, hardware("cpu")), True
    sizes = dict(step=args.sizes[:1], segment=[len(read_scan(args.scan))] if args.scan else [])
    with TemporaryDirectory() as work:
        for name in args.only:
            for size in sizes.get(name, args.sizes):
                scene = Scene(args.scan if name == "segment" else None, size, Path(work))
                comparison = stages[name]()
                row = compare(comparison, Case(scene, 1, "cpu", 1, None, args.scan), args.repeats)
                errors = [side["error"] for side in row["sides"].values() if "error" in side]
                print(*errors, sep="\n", file=sys.stderr)
                passed &= row.get("agree", True) and not errors
                case = dict(scene=scene.name, points=size, threads=1, device="cpu")
                report.add(dict(row, work=comparison.work, **case))
    print(report.table(report.rows))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
