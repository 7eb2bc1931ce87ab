from dataclasses import dataclass

import numpy as np
from mmdet3d.structures import Det3DDataSample
from torch import Tensor

UNLISTED = 2**32  # Lasting ids from here on belong to objects that only one scan lists.


@dataclass(frozen=True, eq=False)
class LabelledScan:
    """A scan that went through the pipeline.

    Attributes:
        packed: What the pipeline returned.
        info: Its entry in the info file, with `rescan`, `kinds` and maybe `sentences`.
    """

    packed: dict
    info: dict

    @property
    def sample(self) -> Det3DDataSample:
        return self.packed["data_samples"]

    @property
    def points(self) -> tuple[Tensor, Tensor]:
        """The positions (N, 3) and fine superpoints (N,), as `ops.annotations` takes them."""
        return self.packed["inputs"]["points"][:, :3], self.sample.superpoints.fine

    def lasting(self, ids: np.ndarray) -> np.ndarray:
        """Turn instance ids into those that last across the room's scans. Negative ones stay."""
        rescan = self.info["rescan"]
        if rescan["ids"] is None:
            return ids.copy()
        table, own = dict(rescan["ids"]), UNLISTED * (1 + rescan["visit"])
        values, index = np.unique(ids, return_inverse=True)
        lasting = [
            value if value < 0 else table.get(value, own + value) for value in values.tolist()
        ]
        return np.array(lasting, np.int64)[index]
