"""Every measure of what `msta3d segment` writes by default."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from baselines.clusters import planes_and_clusters
from harness.scans import LABELS, labelled_scan
from harness.tables import markdown
from harness.training import seconds
from measures import mask_checks, mask_tables
from measures.mask_scores import measures, tally, unnamed
from measures.mask_sizes import size_rows
from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

PICTURES = 8
CHANGES = dict(turned=mask_checks.turned, text=mask_checks.as_text)


def show(title: str, rows: list[dict]) -> None:
    if rows:
        print(f"## {title}\n", markdown(rows), sep="\n", flush=True)


def baseline_rows(scans: list[Scan], search: bool) -> list[dict]:
    """Score plane removal and clustering, in its best setting or in all that were tried."""
    rows, grid = [], product((0.02, 0.04, 0.06), (0.02, 0.04, 0.08), (0.04, 0.06, 0.08))
    for setting in grid if search else [(0.04, 0.08, 0.08)]:
        values = measures([tally(s, unnamed(*planes_and_clusters(s.xyz, *setting))) for s in scans])
        known = {k: v for k, v in values.items() if not k.startswith(("With names", "IoU"))}
        rows.append({"Method": f"planes and clusters {setting}", **known})
    return rows


def share_back(scans: list[np.ndarray]) -> dict[str, float]:
    back = np.concatenate(scans)
    return {"Come back at IoU 0.9": back.mean() if len(back) else np.nan}


def main(
    paths: list[Path],
    unlabelled: list[Path],
    checkpoint: str,
    no_colour: bool,
    thorough: bool,
    passes: int | None,
    draws: int,
    pictures: Path | None,
    checks: list[str],
    search: bool,
) -> None:
    inferencer = MSTA3DInferencer(weights=checkpoint, thorough=thorough)

    def segment(scan: Scan | Path) -> Segmentation:
        return inferencer(scan, passes=passes)["predictions"][0]

    scans = {path: labelled_scan(path, optional=["instance"]) for path in paths}
    scans |= {path: labelled_scan(path, optional=LABELS) for path in unlabelled}
    if no_colour:
        scans = {path: replace(scan, rgb=None) for path, scan in scans.items()}
    results = {path: segment(scan) for path, scan in scans.items()}
    tallies = {path: tally(scan, results[path]) for path, scan in scans.items()}
    scored = {path: tallies[path] for path in paths}

    show("Measures", mask_tables.measure_rows(mask_tables.by_source(scored), draws))
    for title, rows in mask_tables.miss_rows(scored).items():
        show(f"True objects by {title.lower()}", rows)
    show("Names", mask_tables.name_rows(scored))
    rows = [mask_tables.scan_row(path, results[path], tallies[path]) for path in scans]
    if "seconds" in checks:  # By now the kernels are compiled.
        for row, scan in zip(rows, scans.values(), strict=True):
            row["Seconds"] = seconds(partial(segment, scan))
    show("Scans", rows)
    if pictures:
        for rank, path in enumerate([*mask_tables.worst(scored)[:PICTURES], *unlabelled], 1):
            file = pictures / f"{rank}_{path.stem}.png"
            mask_tables.draw(file, scans[path], results[path], tallies[path])

    ups, rows = {path: np.array((results[path].frame or Frame()).up) for path in scored}, []
    for name in filter(checks.__contains__, CHANGES):
        again = {path: CHANGES[name](segment, scans[path], up) for path, up in ups.items()}
        back = {path: mask_checks.come_back(results[path], again[path]) for path in ups}
        rows.append({"File": name, **mask_tables.with_spread(share_back, back, draws)})
    show("The same scans in other files", rows)
    if "sizes" in checks:
        show("Sizes in metres", size_rows(segment, {p: scans[p] for p in scored}, results, draws))
    rooms = [scans[path] for path in scored]
    if "floor" in checks:
        show("Rooms side by side", mask_checks.floor_rows(segment, rooms, list(ups.values())))
    if search or "baseline" in checks:
        show("Without learning", baseline_rows(rooms, search))
