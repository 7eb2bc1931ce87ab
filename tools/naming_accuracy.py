"""The real-scan tables of docs/naming.md: names for true masks, and the time that naming takes.

DATA holds `scannet_sampled/<scan>.npz` with xyz, rgb, semantic and instance. `photos` also reads
`rgbd/scene0000_00` and `scannet_sampled/axis_alignment.json`.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cv2
import numpy as np
import torch

from msta3d.apis.object_namer import ObjectNamer
from msta3d.evaluation.naming.naming_accuracy_metric import naming_accuracy
from msta3d.fileio.scans import read_scan
from msta3d.rendering.splatting import fit_surfels, render
from msta3d.rendering.viewpoints import aim
from msta3d.structures.label_sets import label_set
from msta3d.structures.scan import Scan
from msta3d.structures.views import Camera

SCANNET = label_set("scannet")
NAMES, IDS = SCANNET.classes[:17], SCANNET.class_ids[:17]  # Without "otherfurniture".
SPLITS = dict(
    choose=["0000_00", "0001_00", "0002_01", "0003_00", "0004_00", "0005_00"],
    report=["0006_00", "0006_01", "0006_02", "0007_00", "0008_00"],
)


def scans(data: Path, names: list[str]) -> Iterator[tuple[Scan, np.ndarray, np.ndarray]]:
    """Yield each scan, the ids of its objects of the named classes, and their labels."""
    for name in names:
        scan = read_scan(data / f"scannet_sampled/scene{name}.npz")
        semantic, instance = (scan.fields[key].astype(int) for key in ("semantic", "instance"))
        instance[~np.isin(semantic, IDS) | (instance == 0)] = -1
        raw = [np.bincount(semantic[instance == i]).argmax() for i in np.unique(instance)[1:]]
        yield scan, instance, np.array([IDS.index(value) for value in raw])


def score(cases: list, catseg: str | None = None, photos: Path | None = None) -> None:
    """Print both namers' scores. One pass serves: the dense one keeps the crops' vectors."""
    namer, rows = ObjectNamer(namer="dense", catseg=catseg), []
    for scan, instance, truth in cases:
        dense = namer(scan, instance, NAMES, photos=photos)
        assert dense.naming
        crops, absent = (namer.rename(dense, n).label for n in (NAMES, "giraffe,banana,airplane"))
        rows.append(np.stack([truth, crops, dense.label, absent])[:, dense.naming.seen])
    truth, crops, dense, absent = np.hstack(rows)
    total = sum(len(case[2]) for case in cases)
    print(f"{len(truth)} of {total} objects seen; {(absent < 0).mean():.0%} refuse absent names")
    for title, labels in dict(crops=crops, dense=dense).items():
        values = naming_accuracy(labels, truth, len(NAMES))
        print(title, {key: round(value, 3) for key, value in values.items()})
    counts = {NAMES[k]: f"{(crops[truth == k] == k).sum()}/{(truth == k).sum()}" for k in {*truth}}
    print("right by crops:", counts, flush=True)


def write_sequence(folder: Path, scan: Scan, count: int = 200) -> None:
    """Render a walk through a scan as photos of ScanNet's sizes, in `depth` and in `plain`."""
    surfels, middle = fit_surfels(scan.xyz, scan.rgb, np.zeros(len(scan), int)), scan.xyz.mean(0)
    lens = np.array([[1170, 0, 647.5], [0, 1170, 483.5], [0, 0, 1]])
    for part in ("depth", "plain"):
        (folder / part).mkdir()
        np.savetxt(folder / part / "intrinsic.txt", lens)
    grain = np.random.default_rng(0).integers(0, 12, (968, 1296, 1), np.uint8).repeat(3, 2)
    for index, angle in enumerate(np.linspace(0, 2 * np.pi, count)):
        pose = aim(middle[None], 7 * angle, 1, 1, 0.4).pose
        pose[:3, 3] = middle[0] + 1.5 * np.cos(angle), middle[1] + 1.5 * np.sin(angle), 1.5
        camera = Camera(np.array([1170.0, 1170, 648, 484]), pose, (1296, 968))
        depth, layer, _ = render(surfels, camera.resized((160, 120)))
        photo = cv2.resize(layer[..., 2::-1].clip(0, 240).astype(np.uint8), camera.size) + grain
        depth = cv2.resize(depth, (640, 480)) * 1000
        cv2.imwrite(f"{folder}/depth/{index}.png", np.nan_to_num(depth, posinf=0).astype(np.uint16))
        cv2.imwrite(f"{folder}/depth/{index}.jpg", photo)
        np.savetxt(folder / f"depth/{index}.txt", pose)
        for suffix in ("jpg", "txt"):
            os.link(folder / f"depth/{index}.{suffix}", folder / f"plain/{index}.{suffix}")


def timing(data: Path, scratch: Path) -> None:
    """Time 30 objects, and the encoder's share of that, then new names and known ones."""
    scan = read_scan(data / "scannet_sampled/scene0000_00.npz")
    instance = scan.fields["instance"].astype(int) - 1
    instance[instance >= 30] = -1
    write_sequence(scratch, scan)
    namer, spent = ObjectNamer(), []
    for photos in (None, scratch / "plain"):  # Loads the kernels and both towers.
        named = namer(scan, np.where(instance == 0, 0, -1), NAMES, photos=photos)
    encode = namer.namer.encoder.encode_images

    def timed(*args: list) -> torch.Tensor:
        start, vectors = time.perf_counter(), encode(*args)
        spent.append((time.perf_counter() - start, len(vectors)))
        return vectors

    for photos in (None, scratch / "depth", scratch / "plain"):
        with patch.object(namer.namer.encoder, "encode_images", timed):
            start, named = time.perf_counter(), namer(scan, instance, NAMES, photos=photos)
        total, (seconds, pictures) = time.perf_counter() - start, np.sum(spent, 0)
        spent.clear()
        print(
            f"{photos.name if photos else 'rendered'}: {len(named)} objects, {pictures:.0f} "
            f"pictures, {torch.get_num_threads()} threads: {total:.1f} s; encoder {seconds:.1f} s, "
            f"all else {total / seconds - 1:.0%} of that",
            flush=True,
        )
    lists = {"ten new names": NAMES[:10], "scannet200": "scannet200", "again": "scannet200"}
    with patch("msta3d.models.catseg.encoder.user_cache_path", lambda _: scratch):
        for title, names in lists.items():
            start = time.perf_counter()
            ObjectNamer().rename(named, names)
            print(f"{title}, with loading the model: {time.perf_counter() - start:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*SPLITS, "photos", "grey", "timing"])
    parser.add_argument("--data", type=Path, default=os.environ.get("MSTA3D_TEST_DATA"))
    parser.add_argument("--catseg", help="A checkpoint for the dense namer.")
    args = parser.parse_args()
    for part in args.parts:
        print(f"== {part}")
        if part == "timing":
            with TemporaryDirectory() as scratch:
                timing(args.data, Path(scratch))
        elif part == "photos":
            ((scan, *truth),) = scans(args.data, ["0000_00"])
            matrices = json.loads((args.data / "scannet_sampled/axis_alignment.json").read_bytes())
            back = np.linalg.inv(np.reshape(matrices["scene0000_00"], (4, 4)))
            raw = replace(scan, xyz=scan.xyz @ back[:3, :3].T + back[:3, 3])
            score([(raw, *truth)], args.catseg, photos=args.data / "rgbd/scene0000_00")
        elif part == "grey":
            cases = scans(args.data, SPLITS["choose"])
            score([(replace(scan, rgb=None), *truth) for scan, *truth in cases], args.catseg)
        else:
            score(list(scans(args.data, SPLITS[part])), args.catseg)


if __name__ == "__main__":
    main()
