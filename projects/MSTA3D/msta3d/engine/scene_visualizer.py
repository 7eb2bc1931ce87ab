from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from mmdet3d.registry import VISUALIZERS
from mmdet3d.structures import Det3DDataSample
from mmengine.visualization import Visualizer
from PIL import Image

from msta3d.fileio.ownership import owner_of, write_file
from msta3d.structures.errors import InputError
from msta3d.structures.palette import NO_INSTANCE, instance_colours
from msta3d.visualization.picture import save_picture


@VISUALIZERS.register_module()
class SceneVisualizer(Visualizer):
    """mmengine's visualizer, with what mmdet3d's `browse_dataset` and `analyze_logs` need."""

    @classmethod
    def get_instance(cls, name: str = "visualizer", **kwargs: Any) -> Visualizer:
        """Need no name. With one in the config, all runs of a process would share one folder."""
        return super().get_instance(name, **kwargs)

    def add_scalars(
        self, scalar_dict: dict, step: int = 0, file_path: str | None = None, **kwargs: Any
    ) -> None:
        """Mark the log's rows of validation, which `analyze_logs` tells only by a key with a /.

        It would take their `step` and times for those of training. It skips what follows the mark.
        """
        if file_path and "iter" not in scalar_dict:
            scores = {k: v for k, v in scalar_dict.items() if k not in ("time", "data_time")}
            scalar_dict = scores | {"val/at": step} | scalar_dict
        super().add_scalars(scalar_dict, step, file_path, **kwargs)

    def add_datasample(
        self,
        name: str,
        data_input: dict,
        data_sample: Det3DDataSample,
        out_file: str | None = None,
        show: bool = False,
        wait_time: float = 0,
        **ignored: Any,
    ) -> None:
        """Draw a scene as the model gets it, beside its superpoints and its targets.

        The picture goes to `out_file`, which needs no display, or else with `show` to a window.
        """
        if "points" not in data_input:
            raise InputError("SceneVisualizer draws points, and this dataset has none")
        points = np.asarray(data_input["points"])
        panels = _panels(points, data_sample)
        targets = (panels["Targets"] != NO_INSTANCE).any(1) if "Targets" in panels else None
        draw = partial(save_picture, xyz=points[:, :3], panels=panels, in_sight=targets)
        if out_file:
            owner = owner_of("browse_dataset", data_sample.get("lidar_path", ""))
            write_file(out_file, owner, draw)
        elif show:
            with TemporaryDirectory() as spare:
                draw(path := Path(spare, "scene.png"))
                with Image.open(path) as picture:
                    self.show(np.array(picture.convert("RGB")), name, wait_time)


def _panels(points: np.ndarray, sample: Det3DDataSample) -> dict[str, np.ndarray]:
    """Return colours by title, each (N, 3) uint8."""
    # Pipelines scale the colours in several ways. Points without any show their position.
    values = points[:, 3:6] if points.shape[1] > 5 else points[:, :3]
    scaled = (values - values.min()) / (np.ptp(values) or 1)
    panels = {"Scan": (255 * scaled).astype(np.uint8)}
    if "superpoints" in sample:
        fine = np.asarray(sample.superpoints.fine)
        panels["Superpoints"] = instance_colours(fine)
        if len(masks := np.asarray(sample.gt_instances_3d.get("superpoint_masks", ()))):
            panels["Targets"] = instance_colours(np.where(masks.any(0), masks.argmax(0), -1)[fine])
    if "pts_semantic_mask" in sample.gt_pts_seg:
        panels["Classes"] = instance_colours(np.asarray(sample.gt_pts_seg.pts_semantic_mask))
    return panels
