"""The share of real sentences whose object `msta3d find --text` returns, at a mask IoU of 0.5."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from harness.scans import is_hit, labelled_scan
from harness.tables import print_by_split
from msta3d import PromptedInferencer


def score_scan(
    finder: PromptedInferencer, path: Path, records: list[dict]
) -> Iterator[tuple[str, float]]:
    scan = labelled_scan(path)
    room, ids, classes = finder.encode(scan), scan.fields["instance"], scan.fields["semantic"]
    masks = finder.find(room, score_thr=0.25).instance
    for record in records:
        name, truth = record["dataset"], ids == record["instance"]
        found = finder.find(room, text=record["text"])
        yield name, is_hit(found.instance == 0, truth)
        yield f"{name}: gets an answer", len(found)
        yield (
            f"{name}: the model has the mask",
            any(is_hit(masks == row, truth) for row in np.unique(masks[truth]) if row >= 0),
        )
        yield (
            f"{name}: a random true object of the class",
            1 / len(np.unique(ids[classes == record["semantic"]])),
        )


def main(file: str, checkpoint: str, data: Path, scans: str, retrieval: bool) -> None:
    records = json.loads(gzip.decompress((data / f"referring/{file}.json.gz").read_bytes()))
    finder = PromptedInferencer(weights=checkpoint, device="cpu")
    if retrieval:
        finder.head.by_names = False

    def score(paths: list[Path]) -> Iterator[tuple[str, float]]:
        for path in paths:
            if own := [record for record in records if record["scan_id"] == path.stem]:
                yield from score_scan(finder, path, own)

    print_by_split(
        [*data.glob(f"scannet_sampled/{scans}.npz"), *data.glob(f"rooms/*/{scans}.npz")], score
    )
