"""Labelled scans as the results that `msta3d edit` saves once every object is confirmed."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.scans import SCANNET, labelled_scan, true_objects
from msta3d.export.outputs import write_outputs
from msta3d.fileio.result_scans import remember_scan
from msta3d.structures.frame import Frame
from msta3d.structures.label_sets import STRUCTURE, starter_labels
from msta3d.structures.segmentation import Segmentation


def main(paths: list[Path], out: Path) -> None:
    labels = starter_labels()
    for path in paths:
        scan = labelled_scan(path)
        semantic, truth = scan.fields["semantic"], true_objects(scan, 1)
        ids, first, instance = np.unique(np.r_[-1, truth], return_index=True, return_inverse=True)
        instance, count = instance[1:].astype(np.int32) - 1, len(ids) - 1
        known = [raw if raw in labels.class_ids else 39 for raw in semantic[first[1:] - 1]]
        kinds = [semantic == SCANNET.structure_ids[name] for name in STRUCTURE]
        result = Segmentation(
            instance,
            np.array([labels.class_ids.index(raw) for raw in known]),
            np.ones(count, np.float32),
            scan.boxes(instance, count),
            labels.classes,
            frame=Frame(),
            structure=np.select(kinds, range(len(kinds)), -1).astype(np.int8),
            confirmed=np.ones(count, bool),
            confirmed_points=np.any(kinds, 0),  # What is unannotated stays unchecked.
        )
        arrays = write_outputs(out, path.stem, replace(scan, fields={}), result, source=path)[0]
        remember_scan(arrays, path)
