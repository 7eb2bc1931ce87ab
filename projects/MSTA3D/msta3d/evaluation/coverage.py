from collections.abc import Sequence

import numpy as np

from msta3d.evaluation.overlaps import Overlaps
from msta3d.evaluation.report import mean_of_defined


def coverage(scenes: Sequence[Overlaps], num_classes: int) -> np.ndarray:
    """Score disjoint masks by the S3DIS protocol. Scores play no part, nor do empty masks.

    Args:
        scenes: One record per room.
        num_classes: K.

    Returns:
        Precision, recall, coverage and weighted coverage per class, (K, 4). Precision is NaN for
        a class without masks, the others for a class without true instances.
    """

    def per_class(labels: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(labels, weights, num_classes)

    hits, masks, truths = np.zeros((3, num_classes))
    plain, weighted = np.empty((2, len(scenes), num_classes))
    with np.errstate(invalid="ignore", divide="ignore"):
        for room, scene in enumerate(scenes):
            iou, labels, sizes = scene.iou(), scene.true_labels, scene.true_sizes
            hits += per_class(scene.labels[np.unique(scene.pair_mask[iou >= 0.5])])
            masks += per_class(scene.labels[scene.sizes > 0])
            truths += per_class(labels)
            best = np.zeros(len(labels))
            np.maximum.at(best, scene.pair_truth, iou)
            plain[room] = per_class(labels, best) / per_class(labels)
            weighted[room] = per_class(labels, best * sizes) / per_class(labels, sizes)
        return np.column_stack(
            [hits / masks, hits / truths, mean_of_defined(plain), mean_of_defined(weighted)]
        )
