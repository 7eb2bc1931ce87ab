"""The real-scan tables of docs/naming.md: names for true masks, and the time that naming takes.

DATA holds `scannet_sampled/<scan>.npz` with xyz, rgb, semantic and instance. `--photos` also reads
`rgbd/scene0000_00` and `scannet_sampled/axis_alignment.json`.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import numpy as np
import torch

from msta3d.apis.object_namer import ObjectNamer
from msta3d.evaluation.naming.naming_accuracy_metric import naming_accuracy
from msta3d.fileio.scans import read_scan
from msta3d.structures.label_sets import label_set
from msta3d.structures.scan import Scan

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


def score(cases: list, catseg: str | None = None, **options: Path) -> None:
    """Print both namers' scores. One pass serves: the dense one keeps the crops' vectors."""
    namer, rows = ObjectNamer(namer="dense", catseg=catseg), []
    for scan, instance, truth in cases:
        dense = namer(scan, instance, NAMES, **options)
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


def timing(data: Path) -> None:
    """Time 30 objects, and the encoder's share of that, then new names and known ones."""
    scan = read_scan(data / "scannet_sampled/scene0000_00.npz")
    instance = scan.fields["instance"].astype(int)
    instance[instance > 30] = 0
    namer, spent = ObjectNamer(), []
    namer(scan, np.where(instance == 1, 0, -1), NAMES)  # Loads the kernels and both towers.
    encode = namer.namer.encoder.encode_images

    def timed(*args: list) -> torch.Tensor:
        start, vectors = time.perf_counter(), encode(*args)
        spent.append(time.perf_counter() - start)
        return vectors

    with patch.object(namer.namer.encoder, "encode_images", timed):
        start, named = time.perf_counter(), namer(scan, instance - 1, NAMES)
    total = time.perf_counter() - start
    print(f"{len(named)} objects, {torch.get_num_threads()} threads: {total:.1f} s")
    print(f"encoder {sum(spent):.1f} s, all else {total / sum(spent) - 1:.0%} of that")
    new = [f"{name} {uuid4().hex[:4]}" for name in NAMES[:10]]
    for title, names in {
        "ten new names": new,
        "first": "scannet200",
        "again": "scannet200",
    }.items():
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
            timing(args.data)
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
