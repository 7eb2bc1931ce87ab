"""What one scan shows and another, laid on it, does not. Lengths are in metres.

Most of that is no change: a side that one scan did not see, a part that it left out, or drift. So
each piece gets a confidence, as the product of what speaks for its being a thing that is gone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from msta3d.geometry.skin import BUILT, LOOSE, Skin
from msta3d.geometry.thinning import linked_parts
from msta3d.structures.segmentation import members

FAR = 0.5  # Greater gaps count as this.
WHOLE = 0.4  # An object of which this share is missing is taken as one piece.
LEAST_AREA = 0.03
AROUND, DRIFT = 0.25, 0.2  # How far a piece's surroundings reach, and how far a surface may drift.
SAMPLES = 24  # Of a piece's points, to follow lines of sight from.
LEAST = 0.3  # The confidence of a piece that is worth keeping.


@dataclass(frozen=True, eq=False)
class Difference:
    """P points of a scan that the other lacks.

    Attributes:
        rows: Their rows in its skin, (P,).
        xyz: Their positions, (P, 3).
        tint: Their mean of `Skin.colours`, (3,).
        levels: The heights of their bottom and top over the floor, (2,).
        confidence: That they are a thing which the other scan would have shown, from 0 to 1.
    """

    rows: np.ndarray
    xyz: np.ndarray
    tint: np.ndarray
    levels: np.ndarray
    confidence: float


class Comparison:
    """A scan's M points, held against another scan.

    Attributes:
        radius: Within this, the two surfaces are one.
        gaps: How far each point lies from the other scan, (M,), up to `FAR`.
        missing: Whether the other scan lacks it, (M,). A thin thing lies within `radius` of what
            it stood on, so a point of an object is missing too if its counterpart is another's.
    """

    def __init__(self, own: Skin, other: Skin) -> None:
        self.own, self.other, self.radius = own, other, max(own.radius, other.radius)
        gaps, self._forth = other.tree.query(own.xyz, distance_upper_bound=FAR)
        self._back = own.tree.query(other.xyz, distance_upper_bound=self.radius)[1]
        self.gaps = gaps.clip(max=FAR)
        theirs = np.append(np.append(own.objects, BUILT)[self._back], BUILT)[self._forth]
        self.missing = (gaps >= self.radius) | ((theirs != own.objects) & (own.objects != BUILT))
        self._lost = shares(own.objects, self.missing, own.objects.max(initial=-1) + 1)
        self._their_sizes = np.bincount(other.objects[other.objects >= 0])

    def carry(self, numbers: np.ndarray) -> np.ndarray:
        """Return, for each point, the number of the other scan's point in its place, or -1."""
        return np.where(self.gaps < self.radius, np.append(numbers, -1)[self._forth], -1)

    def differences(self) -> list[Difference]:
        """Return the objects that are largely missing, and the connected pieces of all else."""
        own, found = self.own, []
        if self.radius >= DRIFT:  # So sparse a scan shows no thing's shape.
            return []
        lost = np.append(self._lost, 0)[own.objects.clip(-1)]
        piece = np.where(lost >= WHOLE, own.objects, -1)
        if len(rest := np.flatnonzero(self.missing & (piece < 0) & (own.objects != BUILT))):
            piece[rest] = len(self._lost) + linked_parts(own.xyz[rest], 1.5 * self.radius)
        for part in members(piece, piece.max(initial=-1) + 1):
            if len(part) * own.spacing**2 < LEAST_AREA:
                continue
            if (confidence := self._confidence(part, lost[part].mean())) >= LEAST:
                looks = own.colours[part].mean(0), np.percentile(own.heights[part], (5, 95))
                found.append(Difference(part, own.xyz[part], *looks, confidence))
        return found

    def _confidence(self, rows: np.ndarray, lost: float) -> float:
        """Judge a piece, (P,), of objects of which the share `lost` is missing."""
        own, missing = self.own, rows[self.missing[rows]]
        loose = 0.6 * (own.objects[rows] == LOOSE).mean()
        thin, _, long = np.sqrt(np.linalg.eigvalsh(np.cov(own.xyz[rows].T, bias=True)).clip(1e-9))
        odds = _ramp(len(missing) * own.spacing**2, 0.02, 0.2, 0.4) * _ramp(
            thin / long, 0.05, 0.25, 0.7
        )
        # Where a surface has only drifted, the other scan has one of its own just beside it.
        near = missing[self.gaps[missing] < DRIFT]
        odds *= 1 - 0.3 * (self._back[self._forth[near]] == len(own)).sum() / len(missing)
        if odds * max(_ramp(lost, 0.2, 0.75), loose) < LEAST**2:
            return 0.0
        around, built = self._surroundings(rows)
        odds *= _ramp(min(around, built + 0.1), 0.2, 1)
        # What is missing of the surroundings is missing of a thing by chance.
        odds *= max(_ramp(lost - (1 - around) / 2, 0.2, 0.75), loose)
        odds *= 1 - 0.5 * _ramp(self._remnant(rows), 0.3, 0.8)
        some = np.random.default_rng(0).permutation(missing)[:SAMPLES]
        visible, passed = self.other.sight(own.xyz[some])
        return float(np.sqrt(odds * (0.7 + 0.3 * visible) * (0.8 + 0.2 * passed)))

    def _surroundings(self, rows: np.ndarray) -> tuple[float, float]:
        """Return the shares that the other scan shows of all around a piece, and of its walls."""
        xyz = self.own.xyz[rows]
        reach = np.linalg.norm(np.ptp(xyz, axis=0)) / 2 + AROUND
        near = np.setdiff1d(
            self.own.tree.query_ball_point((xyz.min(0) + xyz.max(0)) / 2, reach), rows
        )
        near = near[KDTree(xyz).query(self.own.xyz[near], distance_upper_bound=AROUND)[0] < AROUND]
        stays, built = self.gaps[near] < 1.3 * self.radius, self.own.objects[near] == BUILT
        return (stays.sum() + 1) / (len(near) + 2), (stays[built].sum() + 9) / (built.sum() + 10)

    def _remnant(self, rows: np.ndarray) -> float:
        """Return the greatest share of one of the other scan's objects that lies on a piece."""
        theirs = np.unique(self._forth[rows[self.gaps[rows] < self.radius]])
        objects = self.other.objects[theirs[np.isin(self._back[theirs], rows)]]
        counts = np.bincount(objects[objects >= 0], minlength=len(self._their_sizes))
        return float((1.3 * counts / self._their_sizes.clip(1)).max(initial=0))


def shares(numbers: np.ndarray, marked: np.ndarray, count: int) -> np.ndarray:
    """Return the share of the points with each number from 0 that are marked, (count,)."""
    own = numbers >= 0
    sums, sizes = (np.bincount(numbers[own], weights, count) for weights in (marked[own], None))
    return sums / sizes.clip(1)


def _ramp(value: float, start: float, end: float, least: float = 0.0) -> float:
    return float(np.interp(value, (start, end), (least, 1)))
