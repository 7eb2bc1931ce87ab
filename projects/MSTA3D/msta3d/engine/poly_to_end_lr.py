from typing import Any

from mmdet3d.registry import PARAM_SCHEDULERS
from mmengine.optim import PolyLR


@PARAM_SCHEDULERS.register_module()
class PolyToEndLR(PolyLR):
    """Multiplies the rate by `(1 - step / steps) ** power`.

    mmengine's `PolyLR` reaches 0 one step early, so its last epoch learns nothing.
    """

    def __init__(self, *args: Any, end: int, **kwargs: Any) -> None:
        super().__init__(*args, end=end + 1, **kwargs)
