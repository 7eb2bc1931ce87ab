from collections.abc import Sequence
from functools import partial

import numpy as np
from mmcv.transforms import TestTimeAug
from mmdet3d.registry import TRANSFORMS

TURNS = ((45, False, 1.0), (160, True, 1.05), (290, True, 0.95))


@TRANSFORMS.register_module()
class TurnedViews(TestTimeAug):
    """Runs the rest of a test pipeline on a scene as it is, and on turned copies of it.

    The views share the scene's superpoints, on which `InstanceTTAModel` merges their masks.

    Args:
        pipeline: The steps that follow loading. They come after the turn, and keep every point.
        turns: For each copy, the degrees about z, whether x is flipped first, and the scale.
    """

    def __init__(self, pipeline: Sequence[dict], turns: Sequence[Sequence] = TURNS) -> None:
        views = [partial(_turn, *turn) for turn in ((0, False, 1), *turns)]
        super().__init__([views, *([step] for step in pipeline)])


def _turn(degrees: float, flip: bool, scale: float, results: dict) -> dict:
    points = results["points"]
    if flip:
        points.flip("horizontal")
    points.rotate(float(np.radians(degrees)), axis=2)
    points.scale(scale)
    return results
