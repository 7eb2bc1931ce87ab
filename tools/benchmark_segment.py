"""Measure `msta3d segment`: its overhead, its growth with the points, and accuracy across seams.

overhead  The full-size model, with random weights, on a room of 150,000 points.
scale     The checkpoint on floors of generated rooms, each in a process of its own.
floor     The checkpoint's AP50 on generated rooms, one by one and joined into a floor.
"""

import argparse
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from msta3d.structures.scan import Scan
from msta3d.synthetic.room import generate_room

FULL_SIZE = "msta3d_unet_1xb2-512e_scannet"
WALL = 0.15  # Metres between two rooms.


def square_room(seed: int) -> Scan:
    """Return a room that no generated split holds, with its walls along x and y from the origin."""
    room = generate_room([seed, 2**31, 2**31, 1])
    plan = room.xyz[:, 0] + 1j * room.xyz[:, 1]
    turned = np.exp(1j * np.radians(np.arange(90)))[:, None] * plan[::20]
    plan *= np.exp(
        1j * np.radians((np.ptp(turned.real, axis=1) * np.ptp(turned.imag, axis=1)).argmin())
    )
    room.xyz[:, 0], room.xyz[:, 1] = plan.real - plan.real.min(), plan.imag - plan.imag.min()
    return room


def join_rooms(rooms: list[Scan]) -> Scan:
    """Put rooms wall to wall, in rows."""
    side, corner, parts = math.ceil(len(rooms) ** 0.5), np.zeros(3), []
    for start in range(0, len(rooms), side):
        for room in rooms[start : start + side]:
            parts.append(room.xyz + corner)
            corner[0] = parts[-1][:, 0].max() + WALL
        corner[:2] = 0, max(part[:, 1].max() for part in parts[start:]) + WALL
    fields = dict(
        semantic=np.concatenate([room.fields["semantic"] for room in rooms]),
        instance=np.concatenate([r.fields["instance"] + 1000 * i for i, r in enumerate(rooms)]),
    )
    return Scan(np.concatenate(parts), np.concatenate([r.rgb for r in rooms]), fields=fields)


def save_ply(path: Path, xyz: np.ndarray, rgb: np.ndarray) -> Path:
    from plyfile import PlyData, PlyElement

    records = np.rec.fromarrays([*xyz.T.astype("f4"), *rgb.T], names="x,y,z,red,green,blue")
    PlyData([PlyElement.describe(np.asarray(records), "vertex")]).write(path)
    return path


def load(args: argparse.Namespace):
    from msta3d import MSTA3DInferencer

    return MSTA3DInferencer(args.config, args.checkpoint, "cpu")


def overhead(args: argparse.Namespace, folder: Path) -> None:
    import torch
    from mmdet3d.registry import MODELS
    from mmengine import Config
    from mmengine.registry import init_default_scope

    from msta3d import MSTA3DInferencer
    from msta3d.apis import conditioning
    from msta3d.apis.configs import config_path

    torch.manual_seed(0)
    init_default_scope("mmdet3d")
    model = MODELS.build(Config.fromfile(config_path(FULL_SIZE)).model)
    for head in (model.decoder.mask_score_head, model.decoder.box_score_head):
        head[2].bias.data.fill_(3)  # So that there are objects to write.
    torch.save(model.state_dict(), folder / "full.pth")
    inferencer, spent = MSTA3DInferencer(FULL_SIZE, folder / "full.pth", "cpu"), Counter()

    def timed(owner: object, name: str) -> None:
        function = getattr(owner, name)

        def wrapper(*values):
            start = args.clock()
            result = function(*values)
            spent[name] += args.clock() - start
            return result

        setattr(owner, name, wrapper)

    timed(conditioning, "compute_superpoints")
    timed(inferencer.model, "_forward")
    # Points are added between neighbours, which brings the spacing to ScanNet's 2 cm.
    from scipy.spatial import cKDTree

    room, rng = square_room(0), np.random.default_rng(0)
    rows = np.arange(150_000) % len(room)
    others = cKDTree(room.xyz).query(room.xyz, 7)[1][rows, rng.integers(1, 7, len(rows))]
    xyz = room.xyz[rows] + rng.random((len(rows), 1)) * (room.xyz[others] - room.xyz[rows])
    path, runs = save_ply(folder / "room.ply", xyz, room.rgb[rows]), []
    for _ in range(1 + args.repeats):
        spent.clear()
        start = args.clock()
        (result,) = inferencer(path, out_dir=folder / "out", score_thr=0)["predictions"]
        runs.append([args.clock() - start, spent["compute_superpoints"], spent["_forward"]])
    total, superpoints, network = np.median(runs[1:], 0)
    print(
        f"150,000 points, {len(result)} objects: {total:.2f} s in all, superpoints "
        f"{superpoints:.2f} s, network {network:.2f} s: {total / (superpoints + network):.2f}x"
    )


def scale(args: argparse.Namespace, folder: Path) -> None:
    rooms = [square_room(seed) for seed in range(30)]
    for points in args.points:
        count = math.ceil(points / np.mean([len(room) for room in rooms])) + 1
        joined = join_rooms([rooms[i % len(rooms)] for i in range(count)])
        path = save_ply(folder / "floor.ply", joined.xyz[:points], joined.rgb[:points])
        del joined
        subprocess.run([sys.executable, *sys.argv, "--child", path], check=True)


def child(args: argparse.Namespace, folder: Path) -> None:
    inferencer = load(args)
    inferencer(join_rooms([square_room(0)] * 4), out_dir=folder)  # Loads the compiled kernels.
    start = args.clock()
    (result,) = inferencer(args.child, out_dir=folder)["predictions"]
    seconds, peak = args.clock() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    print(
        f"{len(result.instance):,} points, {len(result):,} objects: {seconds:.1f} s, "
        f"peak {peak / 1e9:.2f} GB"
    )


def ap50(inferencer, scans: list[Scan]) -> float:
    """Score all of the model's masks, as `mim test` does."""
    import torch

    from msta3d.evaluation import OverlapInstanceSegMetric
    from msta3d.structures.label_sets import label_set

    labels, metric = label_set("scannet"), OverlapInstanceSegMetric()
    metric.dataset_meta = asdict(labels)
    table = np.full(41, len(labels.classes))
    table[list(labels.class_ids)] = np.arange(len(labels.classes))
    for index, item in enumerate(inferencer.preprocess(scans, unit="m", up="z")):
        with torch.no_grad():
            (sample,) = inferencer.model.test_step(inferencer.collate_fn([item.packed]))
        sample, truth, used = sample.to_dict(), item.scan.fields, item.superpoints[:, 0] >= 0
        masks = sample["pred_instances_3d"]["masks"]
        superpoints = torch.from_numpy(item.superpoints[used, 0]).long()
        sample["pred_instances_3d"]["masks"] = replace(masks, superpoints=superpoints)
        sample["lidar_path"] = f"{index}.bin"
        sample["eval_ann_info"] = dict(
            pts_semantic_mask=table[truth["semantic"][used]],
            pts_instance_mask=truth["instance"][used],
        )
        metric.process({}, [sample])
    return metric.compute_metrics(metric.results)["AP50"]


def floor(args: argparse.Namespace, folder: Path) -> None:
    from mmengine.logging import MMLogger

    MMLogger.get_current_instance().setLevel("ERROR")
    inferencer, rooms = load(args), [square_room(seed) for seed in range(args.rooms)]
    apart, joined = ap50(inferencer, rooms), ap50(inferencer, [join_rooms(rooms)])
    print(f"AP50 of {len(rooms)} rooms: {apart:.3f} one by one, {joined:.3f} as one floor")
    print(inferencer.model.tiling)


def main() -> None:
    parts = dict(overhead=overhead, scale=scale, floor=floor)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--checkpoint", required=True, help="trained on generated rooms")
    parser.add_argument("--config", help="in place of the checkpoint's")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--points", nargs="+", type=int, default=[1_000_000, 10_000_000])
    parser.add_argument("--rooms", type=int, default=49)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--process-time",
        dest="clock",
        action="store_const",
        const=time.process_time,
        default=time.perf_counter,
        help="count CPU time, for a busy machine",
    )
    parser.add_argument("--child", help=argparse.SUPPRESS)
    args = parser.parse_args()
    for part in [child] if args.child else map(parts.get, args.only):
        with tempfile.TemporaryDirectory() as folder:
            part(args, Path(folder))


if __name__ == "__main__":
    main()
