import numpy as np
from scipy.ndimage import uniform_filter1d

from msta3d.ops.jit import kernel

# Past this many nodes on an axis the field repeats, so its memory does not follow the extent.
MAX_NODES = 128


def noise_field(shape: np.ndarray) -> np.ndarray:
    """Draw blurred normal displacements, (X, Y, Z, 3), from NumPy's global generator."""
    rng = np.random.default_rng(np.random.randint(2**31))  # Several times faster in float32.
    field = rng.standard_normal((*shape, 3), np.float32)
    for axis in (0, 1, 2, 0, 1, 2):
        field = uniform_filter1d(field, 3, axis, mode="constant")
    return field


@kernel(fastmath=True)
def displace(xyz: np.ndarray, field: np.ndarray, spacing: float) -> np.ndarray:
    """Add to `xyz` (N, 3) the trilinear values of a periodic `field` centred on the origin."""
    out = np.empty_like(xyz)
    nodes, weights = np.empty((3, 2), np.int64), np.empty((3, 2), np.float32)
    for i in range(len(xyz)):
        for axis in range(3):
            size = field.shape[axis]
            position = xyz[i, axis] / spacing + (size - 1) / 2
            low = int(np.floor(position))
            weights[axis, 0], weights[axis, 1] = 1 - (position - low), position - low
            high = low + 1
            if low < 0 or high >= size:
                low, high = low % size, high % size
            nodes[axis, 0], nodes[axis, 1] = low, high
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        for a in range(2):
            for b in range(2):
                for c in range(2):
                    weight = weights[0, a] * weights[1, b] * weights[2, c]
                    u, v, w = nodes[0, a], nodes[1, b], nodes[2, c]
                    x += weight * field[u, v, w, 0]
                    y += weight * field[u, v, w, 1]
                    z += weight * field[u, v, w, 2]
        out[i, 0], out[i, 1], out[i, 2] = x, y, z
    return out


def elastic_distortion(xyz: np.ndarray, granularity: float, magnitude: float) -> np.ndarray:
    """Displace points around the origin, (N, 3) float32, by a smooth random field.

    Args:
        xyz: Positions in metres.
        granularity: Half the distance between the field's nodes, in metres.
        magnitude: The factor on the field, in metres. Blurring leaves a deviation of about 0.11.
    """
    reach = np.array([np.abs(column).max() for column in xyz.T])
    shape = np.minimum(reach // granularity + 3, MAX_NODES).astype(int)
    return displace(xyz, noise_field(shape) * np.float32(magnitude), 2 * granularity)
