import hashlib
from dataclasses import dataclass, field

import numpy as np

from msta3d.structures.errors import InputError

GREY = 127.5  # Stands for missing colour, and is 0 once normalised.


@dataclass
class Scan:
    """A point cloud or mesh as its file holds it: in file order, frame and unit.

    Attributes:
        xyz: Positions, (N, 3) float64. Rows may be NaN, as in an organised cloud.
        rgb: Colours, (N, 3) uint8, or None.
        faces: Triangles as rows of `xyz`, (F, 3) int64, or None.
        fields: Every other per-point value by name, each (N,).
        unit: Metres per unit along x, y and z, if the file states it. NaN stands for an angle.
        up: The direction that points up, if the format states it.
    """

    xyz: np.ndarray
    rgb: np.ndarray | None = None
    faces: np.ndarray | None = None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    unit: tuple[float, float, float] | None = None
    up: tuple[float, float, float] | None = None

    def __post_init__(self) -> None:
        self.xyz = np.asarray(self.xyz, np.float64)
        if self.xyz.ndim != 2 or self.xyz.shape[1] != 3:
            raise InputError(f"positions have shape {self.xyz.shape}, not (N, 3)")
        for name, values in {"colours": self.rgb, **self.fields}.items():
            if values is not None and len(values) != len(self):
                raise InputError(f"{len(values)} values of '{name}' for {len(self)} points")
        if self.faces is not None and ((self.faces < 0) | (self.faces >= len(self))).any():
            raise InputError(f"a face names a vertex outside the {len(self)} that there are")

    def __len__(self) -> int:
        return len(self.xyz)

    def fingerprint(self) -> bytes:
        """Return a hash of the positions and colours."""
        digest = hashlib.sha256()
        for values in (self.xyz, self.rgb):
            digest.update(b"" if values is None else np.ascontiguousarray(values).data)
        return digest.digest()

    def metres(self, unit: float | None = None) -> np.ndarray:
        """Return the metres per unit along each axis, (3,): `unit`, the file's, or else 1."""
        scale = np.array([unit] * 3 if unit else self.unit or (1, 1, 1), float)
        if np.isnan(scale).any():
            raise InputError("its positions are in degrees; project it, or give its unit if not")
        return scale
