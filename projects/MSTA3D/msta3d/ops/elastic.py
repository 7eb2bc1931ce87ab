import numpy as np
from scipy.ndimage import uniform_filter1d

from msta3d.kernels.jit import kernel

# Past this many nodes on an axis the field repeats, so its memory does not follow the extent.
MAX_NODES = 128


def noise_field(shape: np.ndarray) -> np.ndarray:
    """Draw blurred normal displacements, (X, Y, Z, 3), from NumPy's global generator."""
    rng = np.random.default_rng(np.random.randint(2**31))  # Several times faster in float32.
    field = rng.standard_normal((*shape, 3), np.float32)
    for axis in (0, 1, 2, 0, 1, 2):
        field = uniform_filter1d(field, 3, axis, mode="constant")
    return field


@kernel(inline="always")
def _nodes(position: np.float32, size: int) -> tuple[int, int, np.float32]:
    """Return the nodes on both sides of a position along one axis, and the upper one's weight."""
    position += np.float32((size - 1) / 2)
    floor = np.floor(position)
    low, high = int(floor), int(floor) + 1
    if low < 0 or high >= size:
        low, high = low % size, high % size
    return low, high, position - floor


@kernel(fastmath=True)
def displace(xyz: np.ndarray, field: np.ndarray, spacing: float) -> np.ndarray:
    """Add to `xyz` (N, 3) the trilinear values of a periodic `field` centred on the origin."""
    out = np.empty_like(xyz)
    values, (sx, sy, sz, _) = field.ravel(), field.shape
    scale, one = np.float32(1 / spacing), np.float32(1)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        x0, x1, u = _nodes(x * scale, sx)
        y0, y1, v = _nodes(y * scale, sy)
        z0, z1, w = _nodes(z * scale, sz)
        for corner in range(8):
            a, along_x = (x1, u) if corner & 4 else (x0, one - u)
            b, along_y = (y1, v) if corner & 2 else (y0, one - v)
            c, along_z = (z1, w) if corner & 1 else (z0, one - w)
            # Unsigned, which spares numba its test for an index from the end.
            at, weight = np.uint32(3 * ((a * sy + b) * sz + c)), along_x * along_y * along_z
            x += weight * values[at]
            y += weight * values[at + np.uint32(1)]
            z += weight * values[at + np.uint32(2)]
        out[i, 0], out[i, 1], out[i, 2] = x, y, z
    return out


def elastic_distortion(xyz: np.ndarray, granularity: float, magnitude: float) -> np.ndarray:
    """Displace points around the origin, (N, 3) float32, by a smooth random field.

    Args:
        xyz: Positions in metres.
        granularity: Half the distance between the field's nodes, in metres.
        magnitude: The factor on the field, in metres. Blurring leaves a deviation of about 0.11.
    """
    xyz = np.asfortranarray(xyz)
    reach = np.maximum(xyz.max(0), -xyz.min(0))
    shape = np.minimum(reach // granularity + 3, MAX_NODES).astype(int)
    return displace(xyz, noise_field(shape) * np.float32(magnitude), 2 * granularity)
