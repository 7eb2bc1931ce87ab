"""Time full-size MSTA3D beside the usual way of computing it, on one CPU thread.

    python tools/benchmark.py [SCAN]

SCAN is any scan in metres. Without it, ScanNet's scene0000_00 is taken from MSTA3D_TEST_DATA, or
else a room is generated. The baseline needs spconv's CPU build, about 10 GB and Linux.
"""

import argparse
import os
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch
from baselines import SpconvUNet
from mmdet3d.registry import MODELS
from mmdet3d.structures import DepthPoints
from mmengine import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import init_default_scope
from scipy.spatial import cKDTree

from msta3d.apis.configs import config_path
from msta3d.fileio.scans import read_scan
from msta3d.ops.sparse_conv.cpu_kernels import AVX512
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.point_batch import PointBatch
from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room

FINE, COARSE, OBJECTS = 2000, 700, 40
PAPER, PLUS = "msta3d_unet_1xb2-512e_scannet", "msta3d-plus_unet_1xb2-256e_scannet"
REAL_SCAN = "scannet_raw/scans/scene0000_00/scene0000_00_vh_clean_2.ply"


def build_model(name: str, overrides: dict | None = None) -> tuple:
    """Return a shipped config and its seeded model."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    cfg = Config.fromfile(config_path(name))
    cfg.merge_from_dict(overrides or {})
    init_default_scope("mmdet3d")
    return cfg, MODELS.build(cfg.model).eval()


def as_points(scan: Scan) -> DepthPoints:
    rgb = np.zeros_like(scan.xyz) if scan.rgb is None else scan.rgb
    return DepthPoints(np.c_[scan.xyz, rgb], points_dim=6)


def build(scan: Scan, regularizer: str = "BoxRegularizer") -> tuple:
    """Return the seeded full-size model, and the scan cut into cells of the stated counts."""
    cfg, model = build_model(PAPER, {"model.decoder.regularizer.type": regularizer})
    rng = np.random.default_rng(0)
    fine, coarse, objects = (
        cKDTree(rng.choice(scan.xyz, count, replace=False)).query(scan.xyz)[1]
        for count in (FINE, COARSE, OBJECTS)
    )
    scene = dict(
        points=as_points(scan),
        superpoints=np.c_[fine, coarse],
        pts_instance_mask=objects,
        pts_semantic_mask=objects % 18,
        seg_label_mapping=np.array([18]),
    )
    data = pseudo_collate([Compose(cfg.normalize)(scene)])
    return model, data["inputs"], data["data_samples"]


def timed(work: Callable) -> tuple[float, torch.Tensor]:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def memory(field: str) -> float:
    return (
        int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e6 * 1.024
    )


@torch.no_grad()
def time_backbones(scan: Scan, repeats: int) -> list[tuple[list[float], torch.Tensor]]:
    """Return the seconds and the features of our backbone and of spconv's, run in turn."""
    model, inputs, _ = build(scan)
    batch = PointBatch.pack(inputs["points"])
    sides = model.backbone, SpconvUNet(model.backbone).eval()
    runs = [[timed(lambda side=side: side(batch)) for side in sides] for _ in range(repeats + 1)]
    return [([run[i][0] for run in runs[1:]], runs[0][i][1]) for i in range(2)]


def time_decoder(scan: Scan, regularizer: str, repeats: int) -> tuple:
    """Return the seconds, the loss, and the GB that a step adds to and leaves the process at."""
    model, inputs, samples = build(scan, regularizer)
    with torch.no_grad():
        pooled = model.extract_feat(inputs, samples)
    for scale in pooled.values():
        scale.values.requires_grad_()

    def step() -> torch.Tensor:
        model.zero_grad()
        loss = sum(model.criterion(model.decoder(pooled), [samples[0].gt_instances_3d]).values())
        loss.backward()
        return loss.detach()

    before = memory("VmRSS")
    runs = [timed(step) for _ in range(repeats + 1)]
    peak = memory("VmHWM")
    return [seconds for seconds, _ in runs[1:]], runs[0][1].item(), peak - before, peak


def report(work: str, baseline: str, ours: list[float], theirs: list[float]) -> None:
    def spread(seconds: list[float]) -> str:
        return f"{statistics.median(seconds):.3f} s ({min(seconds):.3f} to {max(seconds):.3f})"

    ratio = statistics.median(theirs) / statistics.median(ours)
    print(f"{work}: {spread(ours)}; {baseline}: {spread(theirs)}; {ratio:.2f}x as fast")


def backbone(scan: Scan, repeats: int) -> None:
    (ours, features), (theirs, expected) = time_backbones(scan, repeats)
    torch.testing.assert_close(features, expected, rtol=0, atol=1e-4 * expected.abs().max().item())
    report("Backbone, forward", "spconv", ours, theirs)


def decoder(scan: Scan, repeats: int) -> None:
    # A fresh process for each side, so that its peak memory is its own.
    sides = []
    for regularizer, runs in (("BoxRegularizer", repeats), ("LiteralBoxRegularizer", 2)):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            sides.append(pool.submit(time_decoder, scan, regularizer, runs).result())
    seconds, losses, added, peaks = zip(*sides, strict=True)
    np.testing.assert_allclose(*losses, rtol=1e-3)
    report("Decoder and loss, forward and backward", "literal regularizer", *seconds)
    print("Memory that it adds: {:.2f} GB; literal regularizer: {:.2f} GB".format(*added))
    print("Peak of the process: {:.2f} GB; literal regularizer: {:.2f} GB".format(*peaks))


@torch.no_grad()
def plus(scan: Scan, repeats: int) -> None:
    """Time both full-size recipes from points and superpoints to masks, with random weights."""
    superpoints = compute_superpoints(scan.xyz, scan.rgb, scan.faces)

    def predictor(name: str) -> Callable:
        cfg, model = build_model(name)
        pipeline = Compose(cfg.get("add_geometry", []) + cfg.normalize)
        return lambda: model.test_step(
            pseudo_collate([pipeline(dict(points=as_points(scan), superpoints=superpoints))])
        )

    sides = predictor(PLUS), predictor(PAPER)
    runs = [[timed(side)[0] for side in sides] for _ in range(repeats + 1)]
    report("MSTA3D+, inference", "MSTA3D", *map(list, zip(*runs[1:], strict=True)))


def main() -> None:
    parts = dict(backbone=backbone, decoder=decoder, plus=plus)
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("MSTA3D_TEST_DATA")
    parser.add_argument("scan", nargs="?", default=data and Path(data, REAL_SCAN))
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    scan = read_scan(args.scan) if args.scan else generate_room(0)
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1]
    print(f"{len(scan):,} points; one thread of {processor}, AVX-512 {'on' if AVX512 else 'off'}")

    for part in args.only:
        parts[part](scan, args.repeats)


if __name__ == "__main__":
    main()
