"""The names that `ObjectNamer` gives to the true and the found objects of real scans.

A name is right if ScanNet's label table maps it to the commonest NYU40 class of the object.
"""

import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from harness.scans import SCANNET, labelled_scan, true_objects
from harness.tables import markdown
from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.apis.object_namer import ObjectNamer
from msta3d.apis.scans import open_scan
from msta3d.models.naming.name_odds import give_names
from msta3d.structures.label_sets import label_set
from msta3d.structures.naming import Naming
from msta3d.structures.scan import Scan

NAMES, IDS = SCANNET.classes[:17], SCANNET.class_ids[:17]  # Without "otherfurniture".
CATCH_ALL = 38  # From here on, NYU40's classes are "other" structure, furniture and props.
CHOOSE = [f"scannet_sampled/scene{n}.npz" for n in ("000[01345]_00", "0002_01")] + ["rooms/dev/*"]
REPORT = ["scannet_sampled/scene000[678]_*", "rooms/test/*"]
PARTS = dict(choose=CHOOSE, report=REPORT, grey=CHOOSE, photos=["scannet_sampled/scene0000_00.npz"])
Lists = dict[str, dict[str, int]]  # Lists of names by their titles, with each name's class.


def name_lists(data: Path) -> Lists:
    table = (data / "scannet_raw/meta_data/scannetv2-labels.combined.tsv").read_text().splitlines()
    nyu40 = {row["raw_category"]: row["nyu40id"] for row in csv.DictReader(table, delimiter="\t")}
    fine = {name: int(nyu40.get(name, 0)) for name in label_set("scannet200").classes}
    return {"17": dict(zip(NAMES, IDS, strict=True)), "200": fine}


def answers(
    namer: ObjectNamer, naming: Naming, truth: list[int], lists: Lists, dense: bool
) -> pd.DataFrame:
    """Return the class of each object's name, or -1, for each way of naming and each list."""
    tables = []
    for title, classes in lists.items():
        names, ids = list(classes), np.array([*classes.values(), -1])
        cosines = naming.vectors @ namer.encoder.encode_names(names).cpu().numpy().T
        ways = {"Pictures alone": (np.where(naming.seen, cosines.argmax(1), -1),) * 2}
        for way, encoder in {"Shape and size": None, "Together": namer.encoder}.items():
            named = give_names(naming, names, encoder)
            ways[way] = named.likeliest, named.label
        if dense and title == "17":
            ways["Dense"] = naming.likeliest, naming.label
        for way, (likeliest, given) in ways.items():
            columns = dict(truth=truth, likeliest=ids[likeliest], given=ids[given])
            tables.append(pd.DataFrame(dict(columns, way=way, names=title)))
    return pd.concat(tables)


def commonest_classes(scan: Scan, instance: np.ndarray) -> list[int]:
    semantic = scan.fields["semantic"]
    ids = np.unique(instance[instance >= 0])
    return [np.bincount(semantic[instance == row]).argmax() for row in ids]


def share(rows: pd.DataFrame, column: str) -> str:
    right = (rows[column] == rows.truth).sum()
    return f"{right}/{len(rows)} = {right / len(rows):.0%}" if len(rows) else ""


def score(namer: ObjectNamer, scans: list[Scan], lists: Lists, photos: Path | None) -> None:
    inferencer, true, found = MSTA3DInferencer(), [], []
    for scan in scans:
        points, ids = open_scan(scan, unit="m", up="z"), true_objects(scan)
        naming = namer(points, ids, NAMES, photos=photos).naming
        true.append(answers(namer, naming, commonest_classes(scan, ids), lists, namer.dense))
        (objects,) = inferencer(points)["predictions"]
        naming, truth = (
            namer(points, objects, NAMES, photos=photos).naming,
            commonest_classes(scan, objects.instance),
        )
        found.append(answers(namer, naming, truth, lists, False).query("truth > 0"))
    true, found, rows = pd.concat(true), pd.concat(found), []
    for way, own in true.groupby("way", sort=False):
        benchmark = own[own.truth.isin(IDS) & (own.names == "17")]
        other = own[~own.truth.isin(IDS) & (own.names == "200")]
        theirs = found[found.way == way]
        row = {"Way": way, "17, likeliest": share(benchmark, "likeliest")}
        row["17, given"] = share(benchmark, "given")
        row["Other, likeliest"] = share(other[other.truth < CATCH_ALL], "likeliest")
        row["Catch-all, likeliest"] = share(other[other.truth >= CATCH_ALL], "likeliest")
        row["Found"] = len(theirs) // len(lists)
        for title in lists:
            named = theirs[(theirs.names == title) & (theirs.given >= 0)]
            row[f"Found, right of given, {title}"] = share(named, "given")
        rows.append(row)
    print(markdown(rows), flush=True)
    wrong = true.query("way == 'Together' and names == '17' and likeliest != truth")
    pairs = wrong[wrong.truth.isin(IDS)][["truth", "likeliest"]].replace(
        dict(zip(IDS, NAMES, strict=True))
    )
    print("Mistaken:", ", ".join(f"{n} {a} as {b}" for (a, b), n in pairs.value_counts().items()))


def main(parts: list[str], data: Path, dense: bool, catseg: str | None, **settings: object) -> None:
    settings = {key: value for key, value in settings.items() if value is not None}
    namer = ObjectNamer(namer="dense" if dense else None, catseg=catseg, **settings)
    for part in parts:
        print(f"## {part}\n")
        scans = [labelled_scan(path) for name in PARTS[part] for path in sorted(data.glob(name))]
        if part == "grey":
            scans = [replace(scan, rgb=None) for scan in scans]
        if part == "photos":  # Their poses are in the frame of the raw mesh.
            matrices = json.loads((data / "scannet_sampled/axis_alignment.json").read_bytes())
            back = np.linalg.inv(np.reshape(matrices["scene0000_00"], (4, 4)))
            scans = [replace(scan, xyz=scan.xyz @ back[:3, :3].T + back[:3, 3]) for scan in scans]
        photos = data / "rgbd/scene0000_00" if part == "photos" else None
        score(namer, scans, name_lists(data), photos)
