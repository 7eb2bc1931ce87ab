from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import DATASETS

from msta3d.datasets.superpoint_instance_dataset import SuperpointInstanceDataset
from msta3d.fileio.posed_photos import read_views
from msta3d.structures.scan import Scan


@DATASETS.register_module()
class NamingDataset(SuperpointInstanceDataset):
    """Adds to each sample what a namer needs: the class `names`, the `scan` and its `photos`.

    The scan is as its file holds it, before any alignment, since that is the frame of the poses.

    Args:
        photos: A folder with each scene's posed photos in a subfolder of its name. Without it,
            views are rendered.
        **kwargs: As for `SuperpointInstanceDataset`.
    """

    gives_names = True

    def __init__(self, photos: str | None = None, **kwargs: Any) -> None:
        self.photos = photos
        super().__init__(**kwargs)

    def prepare_data(self, idx: int) -> dict:
        packed, path = super().prepare_data(idx), Path(self.get_data_info(idx)["lidar_path"])
        sample = packed["data_samples"]
        values = np.fromfile(path, "<f4").reshape(len(sample.superpoints), -1)
        sample.set_metainfo(
            dict(
                names=self.labels.classes,
                scan=Scan(values[:, :3], values[:, 3:6].round().clip(0, 255).astype(np.uint8)),
                photos=read_views(Path(self.photos, path.stem)) if self.photos else [],
            )
        )
        return packed
