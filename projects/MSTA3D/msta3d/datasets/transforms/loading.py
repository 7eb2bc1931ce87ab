from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet3d.datasets.transforms import PointSegClassMapping
from mmdet3d.registry import TRANSFORMS
from mmdet3d.structures import BasePoints

from msta3d.datasets.transforms.per_point import check_points, follow_points, number_points
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.errors import InputError

FOLDERS = dict(fine="super_points", coarse="super_points_coarse")


@TRANSFORMS.register_module()
class LoadSuperpoints(BaseTransform):
    """Adds `superpoints` from the prepared files, and checks all that has been loaded.

    The files are the dataset's `superpoint_paths`. With mmdet3d's datasets they have the name of
    the points' file, in `super_points` and `super_points_coarse` beside its folder. Any later
    step may drop or reorder points.
    """

    def transform(self, results: dict) -> dict:
        scales, file = [], Path(results["lidar_path"])
        beside = [file.parent.parent / folder / file.name for folder in FOLDERS.values()]
        for path in results.get("superpoint_paths", beside):
            if not path.is_file():
                raise InputError(f"{path} is missing; `msta3d prepare` adds superpoints")
            scales.append(np.fromfile(path, np.int64))
            check_points({**results, "superpoints": scales[-1]})
        results["superpoints"] = np.stack(scales).T  # Each scale stays contiguous.
        number_points(results)
        return results


@TRANSFORMS.register_module()
class ComputeSuperpoints(BaseTransform):
    """Adds `superpoints` from the points, their colours in 0..255 and, if present, `faces`."""

    def transform(self, results: dict) -> dict:
        follow_points(results)
        check_points(results)
        points = results["points"]
        rgb = None if points.color is None else points.color.round().clamp(0, 255).byte().numpy()
        results["superpoints"] = compute_superpoints(
            points.coord.numpy(), rgb, results.get("faces")
        )
        number_points(results)
        return results


@TRANSFORMS.register_module()
class InstanceClassMapping(PointSegClassMapping):
    """Maps raw semantic ids to labels, where any id that is no class, such as -100, is void.

    For evaluation it also adds `pts_object_mask`: the instance ids of all objects, of any class,
    with -1 on walls, floors, ceilings and unannotated points. That needs the dataset's
    `non_object_ids`, which mmdet3d's do not give.
    """

    def transform(self, results: dict) -> dict:
        # A dataset may also bring the superpoints itself, so that no step loads them.
        if "superpoints" in results and isinstance(results["points"], BasePoints):
            follow_points(results)
            number_points(results)
        raw, table = results["pts_semantic_mask"], results["seg_label_mapping"]
        if "eval_ann_info" in results and "non_object_ids" in results:
            instance = results["pts_instance_mask"]
            if len(instance) != len(raw):
                raise InputError(f"{len(raw)} semantic labels, but {len(instance)} instance ids")
            none = (raw < 0) | (instance < 0) | np.isin(raw, results["non_object_ids"])
            results["eval_ann_info"]["pts_object_mask"] = np.where(none, -1, instance)
        results["pts_semantic_mask"] = raw.clip(-1, len(table) - 1)
        return super().transform(results)
