import numpy as np
import torch
from mmdet3d.datasets.transforms import Pack3DDetInputs
from mmdet3d.registry import TRANSFORMS
from mmdet3d.structures import PointData
from mmengine.structures import InstanceData

from msta3d.datasets.transforms.per_point import LABELS, check_points, drop_numbers
from msta3d.kernels.pooling import group_bounds
from msta3d.ops.boxes import depth_boxes
from msta3d.ops.numbering import renumber
from msta3d.structures.label_sets import UNCHECKED
from msta3d.structures.trust import trusted


def _instances(results: dict) -> tuple[np.ndarray, InstanceData]:
    """Return each point's instance (N,), -1 for none, and their labels, corners and ids."""
    labels, void = results["pts_semantic_mask"], results["seg_label_mapping"][-1]
    ids = results["pts_instance_mask"]
    scored = (labels < void) & (ids >= 0)
    # An id that spans two classes is two instances, as in ScanNet's evaluation.
    instance, codes = renumber(np.where(scored, renumber(ids)[0] * void + labels, -1))
    instance -= codes[0] < 0
    codes = codes[codes >= 0]
    corners = group_bounds(results["points"].coord, torch.from_numpy(instance), len(codes))
    given = np.zeros(len(codes) + 1, np.int64)
    given[instance] = ids
    labels, numbers = torch.from_numpy(codes % void), torch.from_numpy(given[:-1])
    return instance, InstanceData(labels_3d=labels, corners=corners, ids=numbers)


def _count(values: np.ndarray, fine: np.ndarray, size: int) -> np.ndarray:
    """Count the points with each of `values` (N,), from 0, in each superpoint: (max + 1, size)."""
    return np.bincount(values * size + fine, minlength=(values.max() + 1) * size).reshape(-1, size)


@TRANSFORMS.register_module()
@trusted()
class PackSuperpointInputs(Pack3DDetInputs):
    """Packs the points with their superpoints, and makes the targets.

    The data sample gains `superpoints.fine` and `superpoints.coarse`, (N,) numbered from 0, the
    metainfo `num_superpoints`, and `grid_xyz` if there is one. With labels, `gt_instances_3d`
    holds `labels_3d` (I,), `corners` (I, 6) and `superpoint_masks` (I, S), which are true where
    more than half of a fine superpoint lies on the instance. `superpoint_labels`, (S,), is each
    fine superpoint's commonest semantic label. If any points are `UNCHECKED`, `gt_instances_3d` has
    the metainfo `unchecked`, (S,), which is true where at least half of them are.
    """

    def __init__(
        self, keys: tuple = ("points",), meta_keys: tuple = ("lidar_path", "sample_idx", "center")
    ) -> None:
        super().__init__(keys, meta_keys)

    def pack_single_results(self, results: dict) -> dict:
        drop_numbers(results)
        check_points(results)
        # The base would turn the masks into tensors, packed or not, and the loader's are read-only.
        masks = {key: results[key].copy() for key in results.keys() & LABELS & set(self.keys)}
        others = {key: value for key, value in results.items() if key not in LABELS}
        packed = super().pack_single_results(others | masks)
        sample = packed["data_samples"]
        (fine, fine_ids), (coarse, coarse_ids) = map(renumber, results["superpoints"].T)
        sample.superpoints = PointData(fine=torch.from_numpy(fine), coarse=torch.from_numpy(coarse))
        sample.set_metainfo(dict(num_superpoints=dict(fine=len(fine_ids), coarse=len(coarse_ids))))
        if "grid_xyz" in results:
            sample.grid_xyz = torch.from_numpy(results["grid_xyz"])
        if "pts_instance_mask" not in results:
            return packed

        instance, targets = _instances(results)
        counts = _count(instance + 1, fine, len(fine_ids))
        targets.superpoint_masks = torch.from_numpy(2 * counts[1:] > counts.sum(0))
        if (unchecked := results["pts_instance_mask"] == UNCHECKED).any():
            shares = np.bincount(fine, unchecked) / counts.sum(0)
            targets.set_metainfo(dict(unchecked=torch.from_numpy(shares >= 0.5)))
        sample.gt_instances_3d = targets
        votes = _count(results["pts_semantic_mask"], fine, len(fine_ids))
        sample.superpoint_labels = torch.from_numpy(votes.argmax(0))
        if sample.eval_ann_info is not None:
            sample.eval_ann_info.update(
                gt_bboxes_3d=depth_boxes(targets.corners, results.get("center", (0, 0, 0))),
                gt_labels_3d=targets.labels_3d.numpy(),
            )
        return packed
