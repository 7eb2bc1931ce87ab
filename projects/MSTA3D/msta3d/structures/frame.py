"""The way between a file's coordinates and the model's."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from msta3d.structures.scan import Scan


def move(xyz: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a transform, (4, 4), to points, (..., 3)."""
    return xyz @ matrix[:3, :3].T + matrix[:3, 3]


def turn_up(up: Any) -> np.ndarray:
    """Return the least rotation, (3, 3), that takes the unit vector `up` to +z."""
    if up[2] < -1 + 1e-9:
        return np.diag([1.0, -1.0, -1.0])
    cross = np.array([[0, 0, -up[0]], [0, 0, -up[1]], [up[0], up[1], 0]])
    return np.eye(3) + cross + cross @ cross / (1 + up[2])


@dataclass(frozen=True)
class Frame:
    """Scales a file's coordinates to metres, turns them so that z is up, and then shifts them.

    Attributes:
        scale: Metres per unit along the file's x, y and z. Only a map's heights may differ.
        up: The unit vector that points up in the file.
        origin: Where the model's coordinates count from, after scaling and turning.
    """

    scale: tuple[float, ...] = (1.0, 1.0, 1.0)
    up: tuple[float, ...] = (0.0, 0.0, 1.0)
    origin: tuple[float, ...] = (0.0, 0.0, 0.0)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, tuple(np.full(3, value, float).tolist()))

    @classmethod
    def stated(cls, scan: Scan) -> "Frame":
        """Return the frame that a scan's file states, by default metres with z up."""
        return cls(tuple(scan.metres()), scan.up or (0, 0, 1))

    @property
    def unit(self) -> float:
        """Metres per unit of the file, along x."""
        return self.scale[0]

    @property
    def matrix(self) -> np.ndarray:
        """The transform from the file's coordinates to the model's, (4, 4)."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = turn_up(self.up) * self.scale, np.negative(self.origin)
        return matrix

    def to_model(self, xyz: np.ndarray) -> np.ndarray:
        """Return the file's points, (..., 3), in the model's coordinates."""
        return move(xyz, self.matrix)

    def to_file(self, xyz: np.ndarray) -> np.ndarray:
        """Return the model's points, (..., 3), in the file's coordinates."""
        return (xyz + np.array(self.origin)) @ turn_up(self.up) / self.scale

    def pose_to_model(self, pose: np.ndarray) -> np.ndarray:
        """Return a camera's pose in the file, (4, 4), as a rigid one among the model's points."""
        moved = pose.copy()
        moved[:3, :3], moved[:3, 3] = turn_up(self.up) @ pose[:3, :3], self.to_model(pose[:3, 3])
        return moved

    def shifted(self, offset: Any) -> "Frame":
        """Return the frame whose origin is the point `offset`, (3,), of this one."""
        return replace(self, origin=np.add(self.origin, offset))

    def options(self, scan: Scan) -> dict[str, Any]:
        """Return the `unit` and `up` that lead to this frame when `scan` is conditioned."""
        # One number cannot say that a map's heights have a unit of their own.
        mixed = scan.unit and scan.unit[0] == self.unit != scan.unit[2]
        return dict(unit=None if mixed else self.unit, up=self.up)
