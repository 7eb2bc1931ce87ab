import torch
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS

from msta3d.datasets.transforms.geometry import superpoint_axes
from msta3d.kernels.pooling import mean_rows
from msta3d.structures.trust import trusted


@TRANSFORMS.register_module()
@trusted()
class AddSurfaceShape(BaseTransform):
    """Appends ten values to each point that describe its fine superpoint, which voxels blur.

    They are the point's offset from the superpoint's centre (3), the superpoint's extent along
    its own axes (3), and products of its normal's parts that ignore the normal's sign (4). The
    first and last turn with the scene, so this step comes after any turn.
    """

    def transform(self, results: dict) -> dict:
        points = results["points"]
        ids, variances, axes = superpoint_axes(results)
        xyz, index, size = points.coord, torch.from_numpy(ids), len(axes)
        local = xyz - mean_rows(xyz, index, size)[index]
        x, y, z = axes[..., 0].T
        extents = (variances.clamp(min=0).sqrt() + 0.01).log() + torch.tensor([4.0, 2.5, 2.0])
        shape = torch.column_stack([extents, x * x - y * y, 2 * x * y, 2 * x * z, 2 * y * z])
        points.tensor = torch.column_stack([points.tensor, (4 * local).tanh(), shape[index]])
        points.points_dim += 10
        return results
