import torch
from mmcv.transforms import BaseTransform
from mmdet3d.registry import TRANSFORMS

from msta3d.datasets.transforms.geometry import superpoint_axes
from msta3d.datasets.transforms.per_point import append_columns
from msta3d.geometry.floors import find_floors
from msta3d.kernels.pooling import mean_rows
from msta3d.ops.cloud import Cloud
from msta3d.structures.trust import trusted

EYE_HEIGHT = 1.5  # Metres above the floor.
CHUNK = 100_000  # Points whose neighbourhoods are held at once.


@TRANSFORMS.register_module()
@trusted()
class AddNormals(BaseTransform):
    """Appends each point's unit normal: that of the plane through its nearest points.

    Normals face an eye in the middle of the scene, above their floor. They turn with the scene, so
    this step comes after any turn.

    Args:
        k: The points that make a plane, from 3 to 64.
    """

    def __init__(self, k: int = 16) -> None:
        if not 3 <= k <= 64:
            raise ValueError(f"AddNormals takes k from 3 to 64, not {k}")
        self.k = k

    def transform(self, results: dict) -> dict:
        points = results["points"]
        xyz, parts = points.coord, []
        cloud = Cloud(xyz, [len(xyz)])
        for rows in xyz.split(CHUNK):
            queries = Cloud(rows, [len(rows)])
            local = cloud.offsets(cloud.ball_query(queries, self.k), queries)
            local -= local.mean(1, keepdim=True)
            parts.append(torch.linalg.eigh(local.mT @ local).eigenvectors[..., 0])
        normals, eye = torch.cat(parts), xyz.mean(0).repeat(len(xyz), 1)
        eye[:, 2] = torch.as_tensor(find_floors(xyz.numpy()).z) + EYE_HEIGHT
        facing = (normals * (eye - xyz)).sum(1, keepdim=True) >= 0
        append_columns(results, normals.where(facing, -normals).numpy().T)
        return results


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
        append_columns(results, (4 * local).tanh().numpy().T, shape.numpy().T.take(ids, 1))
        return results
