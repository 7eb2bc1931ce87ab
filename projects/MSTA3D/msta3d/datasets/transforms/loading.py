import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.datasets.transforms import PointSegClassMapping
from mmdet3d.registry import TRANSFORMS

from msta3d.datasets.transforms.per_point import check_points
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.errors import InputError


@TRANSFORMS.register_module()
class LoadSuperpoints(BaseTransform):
    """Adds `superpoints` from the prepared files, and checks all that has been loaded."""

    def transform(self, results: dict) -> dict:
        scales = []
        for path in results["superpoint_paths"]:
            if not path.is_file():
                raise InputError(f"{path} is missing; `msta3d prepare` adds superpoints")
            scales.append(np.fromfile(path, np.int64))
            check_points({**results, "superpoints": scales[-1]})
        results["superpoints"] = np.stack(scales).T  # Each scale stays contiguous.
        return results


@TRANSFORMS.register_module()
class ComputeSuperpoints(BaseTransform):
    """Adds `superpoints` from the points, their colours in 0..255 and, if present, `faces`."""

    def transform(self, results: dict) -> dict:
        check_points(results)
        points = results["points"]
        rgb = None if points.color is None else points.color.round().clamp(0, 255).byte().numpy()
        results["superpoints"] = compute_superpoints(
            points.coord.numpy(), rgb, results.get("faces")
        )
        return results


@TRANSFORMS.register_module()
class InstanceClassMapping(PointSegClassMapping):
    """Maps raw semantic ids to labels, where any id that is no class, such as -100, is void.

    For evaluation it also adds `pts_object_mask`: the instance ids of all objects, of any class,
    with -1 on walls, floors, ceilings and unannotated points.
    """

    def transform(self, results: dict) -> dict:
        raw, table = results["pts_semantic_mask"], results["seg_label_mapping"]
        if "eval_ann_info" in results:
            instance = results["pts_instance_mask"]
            if len(instance) != len(raw):
                raise InputError(f"{len(raw)} semantic labels, but {len(instance)} instance ids")
            none = (raw < 0) | (instance < 0) | np.isin(raw, results["non_object_ids"])
            results["eval_ann_info"]["pts_object_mask"] = np.where(none, -1, instance)
        results["pts_semantic_mask"] = raw.clip(-1, len(table) - 1)
        return super().transform(results)
