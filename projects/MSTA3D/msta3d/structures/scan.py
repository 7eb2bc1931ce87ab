import hashlib
import re
from dataclasses import dataclass, field

import numpy as np

from msta3d.structures.errors import InputError

GREY = 127.5  # Stands for missing colour, and is 0 once normalised.
_INTENSITY = re.compile(r"(?i)(scalar_)?(intensity|reflectance|reflectivity)( ?[(\[].*)?|i")
# An intensity's 1st and 99th percentiles become these greys.
_GREYS = (64, 192)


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
        hidden: The points that the file marks as not there, (N,) bool, or None if it marks none.
    """

    xyz: np.ndarray
    rgb: np.ndarray | None = None
    faces: np.ndarray | None = None
    fields: dict[str, np.ndarray] = field(default_factory=dict)
    unit: tuple[float, float, float] | None = None
    up: tuple[float, float, float] | None = None
    hidden: np.ndarray | None = None

    def __post_init__(self) -> None:
        self.xyz = np.asarray(self.xyz, np.float64)
        if self.xyz.ndim != 2 or self.xyz.shape[1] != 3:
            raise InputError(f"positions have shape {self.xyz.shape}, not (N, 3)")
        for name, values in {"colours": self.rgb, "hidden": self.hidden, **self.fields}.items():
            if values is not None and len(values) != len(self):
                raise InputError(f"{len(values)} values of '{name}' for {len(self)} points")
        if self.faces is not None and ((self.faces < 0) | (self.faces >= len(self))).any():
            raise InputError(f"a face names a vertex outside the {len(self)} that there are")

    def __len__(self) -> int:
        return len(self.xyz)

    def present(self) -> np.ndarray:
        """Return which points have a finite position and are not hidden, (N,) bool."""
        x, y, z = np.isfinite(self.xyz).T
        return x & y & z if self.hidden is None else x & y & z & ~self.hidden

    def boxes(self, instance: np.ndarray, count: int) -> np.ndarray:
        """Return the corners, (I, 6), around the finite points of I objects, (N,); else zeros."""
        placed = np.where(np.isfinite(self.xyz).all(1), instance, -1)
        low, high = np.full((3, count + 1), np.inf), np.full((3, count + 1), -np.inf)
        for axis, values in enumerate(self.xyz.T):
            np.fmin.at(low[axis], placed, values)
            np.fmax.at(high[axis], placed, values)
        return np.nan_to_num(np.r_[low, high].T[:-1], posinf=0, neginf=0)

    @property
    def colour_from(self) -> str | None:
        """What tells surfaces apart: "colour", else the name of an intensity field, else None."""
        if self.rgb is not None and (self.rgb != self.rgb[:1]).any():
            return "colour"
        names = (name for name in self.fields if _INTENSITY.fullmatch(name))
        return next((name for name in names if np.ptp(self._span(name))), None)

    def appearance(self) -> np.ndarray | None:
        """Return the colours for a model, (N, 3) uint8 or None: `rgb`, or an intensity as grey."""
        if (name := self.colour_from) in ("colour", None):
            return self.rgb
        grey = np.nan_to_num(np.interp(self.fields[name], self._span(name), _GREYS), nan=GREY)
        return grey.round().astype(np.uint8)[:, None].repeat(3, 1)

    def _span(self, name: str) -> np.ndarray:
        """Return a field's least and greatest value, (2,), without glints and other outliers."""
        values = self.fields[name][self.present()]
        values = values[np.isfinite(values)] if values.dtype.kind in "iuf" else values[:0]
        return np.percentile(values.astype(float), (1, 99)) if len(values) else np.zeros(2)

    def fingerprint(self) -> bytes:
        """Return a hash of the positions and colours."""
        digest = hashlib.sha256()
        for values in (self.xyz, self.rgb):
            digest.update(b"" if values is None else np.ascontiguousarray(values).data)
        return digest.digest()

    def metres(self, unit: float | None = None) -> np.ndarray:
        """Return the metres per unit along each axis, (3,): `unit`, the file's, or else 1."""
        scale = np.array([unit] * 3 if unit else self.unit or (1, 1, 1), float)
        if np.isnan(scale).any() or (not unit and self._is_geographic()):
            raise InputError(
                "its positions are longitude and latitude, in degrees; project it, as to UTM, or "
                "give --unit if they are not"
            )
        return scale

    def _is_geographic(self) -> bool:
        """Whether x and y are angles beside a height: a metre is 0.00001 degrees, so a needle."""
        xyz = self.xyz[:: 1 + len(self) // 10_000]
        if not len(xyz := xyz[np.isfinite(xyz).all(1)]):
            return False
        ends = np.percentile(xyz, (1, 99), axis=0)
        *plan, height = ends[1] - ends[0]
        return bool(np.abs(ends[:, :2]).max() <= 360 and 0 < max(plan) < min(height / 100, 1))
