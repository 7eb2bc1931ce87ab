"""Boxes, tracking and sentences on real scans. An object is found at a mask IoU of 0.5."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.spatial import KDTree

from harness.scans import FLOOR, labelled_scan, split_rooms, true_objects, write_prepared
from harness.tables import markdown
from measures.prompt_tasks import run_test
from msta3d import PromptedInferencer
from msta3d.evaluation.prompts.table import task_table
from msta3d.preparation.sources.generated_rescans import BASE
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation
from msta3d.synthetic.core.shapes import turn

COPIES = 4
Scores = Iterator[tuple[str, float]]


def is_hit(mask: np.ndarray, truth: np.ndarray) -> bool:
    return 2 * (mask & truth).sum() >= (mask | truth).sum()


def score_boxes(finder: PromptedInferencer, path: Path, rng: np.random.Generator) -> Scores:
    """Draw each object's box, with 3 cm to spare."""
    scan = labelled_scan(path)
    objects, room = true_objects(scan), finder.encode(scan)
    for number in np.unique(objects[objects >= 0]):
        truth = objects == number
        box = np.r_[scan.xyz[truth].min(0) - 0.03, scan.xyz[truth].max(0) + 0.03]
        yield "box", is_hit(finder.find(room, box=box).instance == 0, truth)
        inside = ((scan.xyz > box[:3]) & (scan.xyz < box[3:])).all(1)
        yield "all points in the box", is_hit(inside, truth)


def tracks_of(result: Segmentation, objects: np.ndarray) -> dict[int, int]:
    """Return the track of each true object that is found at IoU 0.5."""
    tracks = {}
    for number in np.unique(objects[objects >= 0]):
        best = np.bincount(result.instance[objects == number] + 1)[1:].argsort()[-1:]
        if len(best) and is_hit(result.instance == best[0], objects == number):
            tracks[number] = result.track[best[0]]
    return tracks


def free_place(scan: Scan, own: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Return an object's points, turned and on free floor 0.5 m or more away, if there is any."""
    floor = scan.fields["semantic"] == FLOOR
    if not floor.any() or scan.xyz[own, 2].min() > np.median(scan.xyz[floor, 2]) + 0.35:
        return None
    others, centre = KDTree(scan.xyz[~floor & ~own]), scan.xyz[own].mean(0)
    for spot in rng.choice(scan.xyz[floor], 100):
        shift = (spot - centre) * (1, 1, 0)
        xyz = turn(scan.xyz[own] - centre, rng.uniform(0, 2 * np.pi)) + centre + shift
        if np.linalg.norm(shift) > 0.5 and others.query(xyz[::5])[0].min() > 0.05:
            return xyz
    return None


def score_tracking(finder: PromptedInferencer, path: Path, rng: np.random.Generator) -> Scores:
    """Track into copies that are resampled and shuffled, with an object moved and one removed.

    A copy keeps 80% of the points, each off by 5 mm. Every other copy lies in another frame. The
    two objects are drawn from those that the first scan finds.
    """
    scan = labelled_scan(path)
    objects, room = true_objects(scan), finder.encode(scan)
    before = tracks_of(next(finder.track([room, room]))[0], objects)
    for copy in range(COPIES if len(before) > 1 else 0):
        order, xyz, moved = rng.permutation(list(before)).tolist(), scan.xyz.copy(), None
        for number in order:
            if (place := free_place(scan, objects == number, rng)) is not None:
                xyz[objects == number], moved = place, number
                break
        removed = next(number for number in order[::-1] if number != moved)
        rows = rng.permutation(np.flatnonzero(objects != removed))[: int(0.8 * len(scan))]
        xyz = xyz[rows] + rng.normal(0, 0.005, (len(rows), 3))
        if copy % 2:
            xyz = turn(xyz, rng.uniform(0, 2 * np.pi)) + rng.normal(0, 3, 3)
        _, (result, entry) = finder.track([room, Scan(xyz, scan.rgb[rows])])
        after = tracks_of(result, objects[rows])
        changes = {(change["change"], change["track"]) for change in entry["changes"] or ()}
        yield "copy aligned", entry["aligned"]
        yield from (("id kept", after[n] == before[n]) for n in after.keys() & before.keys())
        true = {("removed", before[removed]), ("moved", before.get(moved))}
        yield "removal reported", ("removed", before[removed]) in changes
        if moved:
            where = "both scans" if moved in after else "the first scan only"
            yield f"move reported, found in {where}", ("moved", before[moved]) in changes
        yield "other changes reported, per copy", len(changes - true)


def score_rescans(finder: PromptedInferencer, path: Path, rng: np.random.Generator) -> Scores:
    """Align a room's real rescans, which have no ids in common, and count the changes."""
    if path.stem.endswith("_00"):
        for pair in combinations(sorted(path.parent.glob(f"{path.stem[:-3]}_*.npz")), 2):
            _, (result, entry) = finder.track([labelled_scan(scan) for scan in pair])
            yield "rescan aligned", entry["aligned"]
            if entry["aligned"]:
                yield "objects, per rescan", len(result)
                yield "changes reported, per rescan", len(entry["changes"])


def score_sentences(paths: list[Path], referring: Path, checkpoint: str) -> None:
    """Prepare the scans, and run the test loop on each file of sentences."""
    files = [str(referring / name) for name in ("scanrefer.json", "nr3d.csv", "sr3d.csv")]
    records = [
        dict(r, scene_id=r["scan_id"], description=r["text"], dataset=f"all {r['dataset']}")
        for r in json.loads(gzip.decompress((referring / "sentences.json.gz").read_bytes()))
        if r["dataset"] in ("sr3d", "scanrefer_phrase")
    ]
    scans = {path.stem: labelled_scan(path) for path in paths}
    with TemporaryDirectory() as folder:
        config = write_prepared(scans, Path(folder), BASE, ["val"])
        Path(folder, "more.json").write_text(json.dumps(records))
        print(task_table({"model": run_test(config, checkpoint, sentences=[*files, "more.json"])}))


def main(parts: list[str], checkpoint: str, data: Path, scans: str) -> None:
    if not (paths := sorted(data.glob(f"scannet_sampled/{scans}.npz"))):
        raise InputError(f"{data} holds no scannet_sampled/{scans}.npz")
    scorers = dict(boxes=score_boxes, tracking=score_tracking, rescans=score_rescans)
    finder, rows = PromptedInferencer(weights=checkpoint, device="cpu"), {}
    for part, (split, rooms) in product(parts, split_rooms(paths).items()):
        scores = defaultdict(list)
        for path in rooms if part in scorers else ():
            rng = np.random.default_rng(list(path.stem.encode()))
            for name, value in scorers[part](finder, path, rng):
                scores[name].append(value)
        for name, values in scores.items():
            row = rows.setdefault(name, dict(Measure=name))
            row[split.capitalize()] = f"{np.mean(values):.3f} ({sum(values)}/{len(values)})"
    print(markdown(list(rows.values())))
    if "sentences" in parts:
        score_sentences(paths, data / "referring", checkpoint)
