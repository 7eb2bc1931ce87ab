"""The names that `ObjectNamer` gives to the true masks of real scans."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.scans import SCANNET, labelled_scan
from harness.tables import markdown
from msta3d.apis.object_namer import ObjectNamer
from msta3d.evaluation.naming.naming_accuracy_metric import naming_accuracy
from msta3d.structures.scan import Scan

NAMES, IDS = SCANNET.classes[:17], SCANNET.class_ids[:17]  # Without "otherfurniture".
CHOOSE = ["0000_00", "0001_00", "0002_01", "0003_00", "0004_00", "0005_00"]
REPORT = ["0006_00", "0006_01", "0006_02", "0007_00", "0008_00"]
PARTS = dict(choose=CHOOSE, report=REPORT, grey=CHOOSE, photos=["0000_00"])


def named_objects(scan: Scan) -> tuple[np.ndarray, list[int]]:
    """Return each point's object among the named classes, (N,), or -1; and their labels by id."""
    semantic, instance = scan.fields["semantic"], scan.fields["instance"]
    objects = np.where(np.isin(semantic, IDS) & (instance > 0), instance, -1)
    ids = np.unique(objects[objects >= 0])
    return objects, [IDS.index(np.bincount(semantic[objects == i]).argmax()) for i in ids]


def score(namer: ObjectNamer, scans: list[Scan], photos: Path | None) -> None:
    """Print both namers' scores. One pass serves: the dense one keeps the crops' vectors."""
    rows, total = [], 0
    for scan in scans:
        objects, truth = named_objects(scan)
        dense = namer(scan, objects, NAMES, photos=photos)
        crops, absent = (namer.rename(dense, n).label for n in (NAMES, "giraffe,banana,airplane"))
        rows.append(np.stack([truth, crops, dense.label, absent])[:, dense.naming.seen])
        total += len(truth)
    truth, crops, dense, absent = np.hstack(rows)
    print(f"{len(truth)} of {total} objects seen; {(absent < 0).mean():.0%} refuse absent names\n")
    scores = [
        dict(Namer=title, **naming_accuracy(labels, truth, len(NAMES)))
        for title, labels in dict(crops=crops, dense=dense).items()
    ]
    right = {NAMES[k]: f"{(crops[truth == k] == k).sum()}/{(truth == k).sum()}" for k in {*truth}}
    print(markdown(scores), markdown([{"Namer": "crops", **right}]), sep="\n", flush=True)


def main(parts: list[str], data: Path, catseg: str | None) -> None:
    namer, folder = ObjectNamer(namer="dense", catseg=catseg), data / "scannet_sampled"
    for part in parts:
        print(f"## {part}\n")
        scans = [labelled_scan(folder / f"scene{name}.npz") for name in PARTS[part]]
        if part == "grey":
            scans = [replace(scan, rgb=None) for scan in scans]
        if part == "photos":  # Their poses are in the frame of the raw mesh.
            matrices = json.loads((folder / "axis_alignment.json").read_bytes())
            back = np.linalg.inv(np.reshape(matrices["scene0000_00"], (4, 4)))
            scans = [replace(scan, xyz=scan.xyz @ back[:3, :3].T + back[:3, 3]) for scan in scans]
        score(namer, scans, data / "rgbd/scene0000_00" if part == "photos" else None)
