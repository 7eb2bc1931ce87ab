"""Answering clicks on an encoded scan, whose model saw M points in S superpoints."""

from typing import NamedTuple

import numpy as np
import torch
from mmengine.structures import InstanceData
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist

from msta3d.apis.item import Item
from msta3d.fileio.checkpoint import read_checkpoint, shipped_weights
from msta3d.models.clicks.canvas import Canvas
from msta3d.models.clicks.click_head import ClickHead
from msta3d.models.msta3d import MSTA3D
from msta3d.models.msta3d.graph_pooling import GraphPooling
from msta3d.models.msta3d.tile_features import Part
from msta3d.ops.clicks import Clicks, honoured
from msta3d.ops.numbering import renumber
from msta3d.structures.prompts import EncodedScan
from msta3d.structures.sparse_masks import SparseMasks

WINDOW = 4000  # The most superpoints that the decoder sees for a click.
GRID = 2.0  # Metres between the middles of windows, so that nearby clicks share one.


def click_head_for(model: MSTA3D) -> ClickHead | None:
    """Return a model's own `ClickHead`, or else give it the shipped one, if that suits it."""
    if own := [head for head in model.heads.values() if isinstance(head, ClickHead)]:
        return own[0]
    if not isinstance(model.pooling, GraphPooling) or not model.decoder.seeder:
        return None
    head = model.heads["clicks"] = ClickHead(model)
    head.net.load_state_dict(read_checkpoint(shipped_weights("clicks"))["state_dict"])
    head.net.to(next(model.parameters()).device).eval()
    return head


class Picked(NamedTuple):
    """An object: its points, (M,) bool, and the label and score that the model would give it."""

    mask: np.ndarray
    label: int
    score: float


class Clicker:
    """Puts clicks to a `ClickHead`, on the part of the storey around each object's first.

    It keeps the last such window, so further clicks cost the same on a scan of any size.
    """

    def __init__(self, head: ClickHead, item: Item, scan: EncodedScan) -> None:
        self.head, self.item, self.scan, self.xyz = head, item, scan, scan.xyz.cpu().numpy()
        self.fine = scan.superpoints.cpu().numpy()
        self.storeys = np.empty(len(scan.sizes), np.int16)
        self.storeys[self.fine] = item.points.storey
        self._last: tuple[np.ndarray, np.ndarray, Canvas] | None = None

    def pick(self, clicks: Clicks) -> Picked:
        """Return the one object that honours all clicks."""
        rows, canvas = self._window(clicks.rows[0])
        mask = np.zeros(len(self.xyz), bool) if clicks.start is None else clicks.start.copy()
        seen = np.isin(clicks.rows, rows, kind="table")
        start = None if clicks.start is None else mask[rows]
        local = Clicks(np.searchsorted(rows, clicks.rows[seen]), clicks.adds[seen], start)
        mask[rows] = self.head.answer(canvas, local)
        return Picked(honoured(self.xyz, mask, clicks), *canvas.judge(mask[rows]))

    def pick_each(self, rows: np.ndarray) -> list[Picked]:
        """Return an object for each of K clicked points, (K,). They share no point."""
        found = []
        for row in rows:
            picked = self.pick(clicks := Clicks().then(row, True))
            if len(others := rows[picked.mask[rows] & (rows != row)]):
                picked = self.pick(Clicks(np.r_[row, others], np.r_[clicks.adds, others < 0]))
            found.append(picked)
        masks = np.stack([picked.mask for picked in found])
        shared = np.flatnonzero(masks.sum(0) > 1)
        gaps = np.where(masks[:, shared], cdist(self.xyz[rows], self.xyz[shared]), np.inf)
        masks[:, shared] = gaps.argmin(0) == np.arange(len(rows))[:, None]
        return [picked._replace(mask=mask) for picked, mask in zip(found, masks, strict=True)]

    def objects(self, found: list[Picked]) -> tuple[InstanceData, np.ndarray]:
        """Return objects that share no point as a prediction, by descending score.

        Their masks lie on P superpoints that are cut along their rims. The second array gives the
        uncut one of each, (P,).
        """
        found, count = sorted(found, key=lambda picked: -picked.score), len(found) + 1
        keys = self.fine * count
        for number, picked in enumerate(found, 1):
            keys[picked.mask] += number
        cut, keys = renumber(keys)
        table = csr_matrix(keys % count == np.arange(1, count)[:, None])
        objects = InstanceData(
            masks=SparseMasks(table, torch.from_numpy(cut)),
            labels_3d=torch.tensor([picked.label for picked in found]),
            scores_3d=torch.tensor([picked.score for picked in found]),
        )
        return objects, keys // count

    def _window(self, row: int) -> tuple[np.ndarray, Canvas]:
        """Return the points around one, in ascending order, and their canvas."""
        own, middle = self.fine[row], np.round(self.xyz[row, :2] / GRID) * GRID
        gaps = np.linalg.norm(self.scan.means[:, :2].cpu().numpy() - middle, axis=1)
        gaps[own] = 0  # The middle of a long wall may be far from a click on it.
        storey = np.flatnonzero(self.storeys == self.storeys[own])
        near = np.sort(storey[np.argsort(gaps[storey], kind="stable")[:WINDOW]])
        if self._last is None or not np.array_equal(self._last[0], near):
            rows = np.flatnonzero(np.isin(self.fine, near, kind="table"))
            self._last = near, rows, self._canvas(rows)
        return self._last[1:]

    def _canvas(self, rows: np.ndarray) -> Canvas:
        packed, device = self.item.packed, self.scan.xyz.device
        part = Part.of(packed["inputs"]["points"], packed["data_samples"], rows)
        part = part._replace(points=part.points.to(device))
        pooled = part.pooled({scale: own.values[0] for scale, own in self.scan.pooled.items()})
        return self.head.canvas(part.points, torch.from_numpy(part.ids["fine"]).to(device), pooled)
