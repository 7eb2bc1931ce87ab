"""Score clicks, tracking and sentences on real scans.

    python tools/prompts_on_scans.py clicks tracking rescans sentences

It reads MSTA3D_TEST_DATA: `scannet_sampled/*.npz` with `xyz`, `rgb`, `semantic` and `instance`,
and the files in `referring/`. Settings were chosen on rooms 0000-0005, so the others count apart.
"""

import argparse
import gzip
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from prompt_tasks import run_test
from scipy.spatial import KDTree

from msta3d import PromptedInferencer
from msta3d.apis.configs import config_path
from msta3d.apis.generate_rescans import BASE
from msta3d.evaluation.prompts.table import task_table
from msta3d.preparation.plan import Job, Plan, Scene, stamp
from msta3d.preparation.writer import write_dataset
from msta3d.structures.label_sets import label_set
from msta3d.structures.scan import Scan
from msta3d.synthetic.core.shapes import turn

MIN_POINTS, CLICKS, COPIES = 100, 3, 4
Scores = Iterator[tuple[str, float]]


def load(path: Path) -> tuple[Scan, np.ndarray]:
    """Return a scan, and each point's object: 0 on walls, floors, ceilings and tiny objects."""
    with np.load(path) as arrays:
        fields = {name: arrays[name].astype(np.int64) for name in ("semantic", "instance")}
        scan = Scan(arrays["xyz"], arrays["rgb"], fields=fields)
    objects = fields["instance"] * ~np.isin(fields["semantic"], (0, 1, 2, 22))
    return scan, objects * (np.bincount(objects)[objects] >= MIN_POINTS)


def is_hit(mask: np.ndarray, truth: np.ndarray) -> bool:
    return 2 * (mask & truth).sum() >= (mask | truth).sum()


def score_clicks(finder: PromptedInferencer, path: Path, rng: np.random.Generator) -> Scores:
    """Click on random points of each object, and draw its box."""
    scan, objects = load(path)
    room = finder.encode(scan)
    (plain,) = finder.model.test_step(finder.collate_fn([room.item.packed]))
    members = np.pad(plain.pred_instances_3d.masks.members.numpy(), ((0, 1), (0, 1)))
    fine = room.item.superpoints[:, 0]
    for number in np.unique(objects)[1:]:
        truth = objects == number
        for row in rng.choice(np.flatnonzero(truth), CLICKS):
            under = np.flatnonzero(members[:, fine[row]])  # By descending score, with no threshold.
            found = finder.find(room, click=scan.xyz[row])
            yield "click", is_hit(found.instance == 0, truth)
            best = members[under[0] if len(under) else -1, fine]
            yield "best unprompted mask under the click", is_hit(best, truth)
        box = np.r_[scan.xyz[truth].min(0) - 0.03, scan.xyz[truth].max(0) + 0.03]
        yield "box", is_hit(finder.find(room, box=box).instance == 0, truth)
        yield (
            "all points in the box",
            is_hit(((scan.xyz > box[:3]) & (scan.xyz < box[3:])).all(1), truth),
        )


def tracks_of(result, objects: np.ndarray) -> dict[int, int]:
    """Return the track of each true object that is found at IoU 0.5."""
    tracks = {}
    for number in np.unique(objects)[1:]:
        best = np.bincount(result.instance[objects == number] + 1)[1:].argsort()[-1:]
        if len(best) and is_hit(result.instance == best[0], objects == number):
            tracks[number] = result.track[best[0]]
    return tracks


def free_place(scan: Scan, own: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Return an object's points, turned and on free floor 0.5 m or more away, if there is any."""
    floor = scan.fields["semantic"] == 2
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
    scan, objects = load(path)
    room = finder.encode(scan)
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
            _, (result, entry) = finder.track([load(scan)[0] for scan in pair])
            yield "rescan aligned", entry["aligned"]
            if entry["aligned"]:
                yield "objects, per rescan", len(result)
                yield "changes reported, per rescan", len(entry["changes"])


def score_sentences(data: Path, checkpoint: str) -> None:
    """Prepare the scans, and run the test loop on each file of sentences."""

    def scene(path: Path) -> Scene:
        scan = load(path)[0]
        return Scene(scan, scan.fields["semantic"], scan.fields["instance"])

    plan = Plan("scannet", label_set("scannet"))
    for path in sorted(data.glob("scannet_sampled/*.npz")):
        plan.add(path.stem, Job(partial(scene, path), stamp([path])), ["val"])
    files = [str(data / "referring" / name) for name in ("scanrefer.json", "nr3d.csv", "sr3d.csv")]
    with TemporaryDirectory() as folder:
        config = write_dataset(plan, Path(folder), config_path(BASE), workers=1)
        records = [
            dict(r, scene_id=r["scan_id"], description=r["text"], dataset=f"all {r['dataset']}")
            for r in json.loads(
                gzip.decompress((data / "referring/sentences.json.gz").read_bytes())
            )
            if r["dataset"] in ("sr3d", "scanrefer_phrase")
        ]
        Path(folder, "more.json").write_text(json.dumps(records))
        options = {"test_dataloader.dataset.sentences": [*files, "more.json"]}
        print(task_table({"model": run_test(config, checkpoint, options)}))


def main() -> None:
    scorers = dict(clicks=score_clicks, tracking=score_tracking, rescans=score_rescans)
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="+", choices=[*scorers, "sentences"])
    parser.add_argument("--checkpoint", default="prompted")
    parser.add_argument("--data", type=Path, default=os.environ.get("MSTA3D_TEST_DATA"))
    parser.add_argument("--scans", default="*", help="a pattern, such as 'scene000[0-5]*'")
    args = parser.parse_args()
    if not args.data:
        parser.error("give --data, or set MSTA3D_TEST_DATA")
    finder, scores = PromptedInferencer(weights=args.checkpoint, device="cpu"), defaultdict(list)
    for part in (part for part in args.parts if part in scorers):
        for path in sorted(args.data.glob(f"scannet_sampled/{args.scans}.npz")):
            rooms = "0000-0005" if path.stem < "scene0006" else "0006-0008"
            rng = np.random.default_rng(list(path.stem.encode()))
            for name, value in scorers[part](finder, path, rng):
                scores[part, rooms, name].append(value)
    for (part, rooms, name), values in sorted(scores.items()):
        print(f"{part}, rooms {rooms}: {name}: {np.mean(values):.3f} ({sum(values)}/{len(values)})")
    if "sentences" in args.parts:
        score_sentences(args.data.resolve(), args.checkpoint)


if __name__ == "__main__":
    main()
