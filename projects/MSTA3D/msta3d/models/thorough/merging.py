"""Mending a model's objects with the masks that pictures agree on.

An image segmenter draws outlines well, but to it a chair's back is as good a mask as the chair,
and a piece of wall as good as a door. So the model says what is an object, and pictures overrule
it only where they clearly support something else. Areas are in square metres.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_matrix, diags

from msta3d.models.thorough.lifted_masks import LiftedMasks, distinct, members
from msta3d.models.thorough.panels import is_panel
from msta3d.ops.objects import point_boxes
from msta3d.rendering.survey import Survey
from msta3d.structures.segmentation import Segmentation

CLEAR, WEAK = 0.55, 0.25  # The support of a set that pictures show as one thing, and as none.
UNKNOWN = 0.5  # Stands in for the model's score of what it did not find.
MOST_SHELL = 1 / 3  # A set with more wall, floor and ceiling has to be a panel.
MOST_COMPANY = 0.6  # A superpoint that shares its masks with more of them is one of them.
LEAST_AREA, SMALL, LARGE = 0.05, 0.7, 3.0  # Of any new object, of contents, and of their holder.
UNNAMED = "object"


def merge(
    result: Segmentation, xyz: np.ndarray, survey: Survey, lifted: LiftedMasks, score_thr: float
) -> Segmentation:
    """Trim, rescore, join and split a model's objects, and add others.

    Args:
        result: With `superpoints`.
        xyz: The positions of its points, (N, 3).
        survey: The scan, on the same fine superpoints.
        lifted: The masks of its pictures.
        score_thr: Objects that then score less are left out.

    Returns:
        The objects by descending score. Any `masks` no longer overlap, and `fields` are dropped,
        since new objects have none.
    """
    assert result.superpoints is not None
    fine, count, told = result.superpoints[:, 0], len(survey.area), result.structure
    objects = _Objects(result, _by_superpoint(result.instance, fine, count), survey, lifted)
    # If the model does not tell walls, floors and ceilings, anything that it left may be one.
    shell = objects.owner < 0 if told is None else _by_superpoint(told, fine, count) >= 0
    shell |= objects.trim(shell)
    objects.rescore()
    sets, support = lifted.agreed(survey.area, WEAK)
    objects.complete(sets[support > CLEAR], shell)
    objects.unpack(sets, support)

    instance = np.append(objects.owner, -1).astype(np.int32)[fine]
    score = np.array(objects.score, np.float32)
    kept = np.intersect1d(objects.owner, np.flatnonzero(score >= score_thr))
    merged = replace(
        result,
        instance=instance,
        label=np.array(objects.label, np.int64),
        score=score,
        box=point_boxes(xyz, instance, len(score)),
        masks=None if result.masks is None else _sets(instance, len(score)),
        fields={},
        face_instance=None,
        face_structure=None,
        face_built_in=None,
    )[kept[np.argsort(-score[kept], kind="stable")]]
    if told is None:
        return merged
    return replace(merged, structure=np.where(merged.instance < 0, told, np.int8(-1)))


class _Objects:
    """Objects that own superpoints, by `owner`, (S,). One that is replaced stays, with none."""

    def __init__(
        self, result: Segmentation, owner: np.ndarray, survey: Survey, lifted: LiftedMasks
    ) -> None:
        self.survey, self.lifted, self.area = survey, lifted, survey.area
        self.owner, self.model_score = owner, result.score
        self.label, self.score = result.label.tolist(), result.score.tolist()
        self.unnamed = result.classes.index(UNNAMED) if UNNAMED in result.classes else -1

    def trim(self, shell: np.ndarray) -> np.ndarray:
        """Free what pictures vote out of its object and put with the `shell`. Both are (S,)."""
        table = self._table()
        cut = (table > self.lifted.judge(table, self.area).voted).getnnz(0) > 0
        cut &= self.lifted.company(shell) > MOST_COMPANY
        self.owner[cut] = -1
        return cut

    def rescore(self) -> None:
        """Move each score half way to the object's support, as far as any picture shows it."""
        support, views, _ = self.lifted.judge(self._table(), self.area)
        shift = (support - self.model_score) / 2 * views.clip(max=1)
        self.score = (self.model_score + shift).tolist()

    def complete(self, sets: csr_matrix, shell: np.ndarray) -> None:
        """Make objects of sets, where they score more than the objects that they swallow."""
        table, area, before = self._table(), self.area, np.array(self.score)
        sets, sizes = self._around_objects(sets), table @ area
        support, held = self.lifted.judge(sets, area).support, sets @ table.T
        # The model vouches for a set as far as one of its objects fills it.
        vouched = diags(1 / (sets @ area)) @ held @ diags(self.model_score * sizes)
        beliefs = [vouched[row].data.max(initial=UNKNOWN) for row in range(len(support))]
        scores = (support + beliefs) / 2
        surfels = _sets(self.survey.surfels.instance, len(area))
        for row in np.argsort(-scores, kind="stable"):
            ids, parts = members(sets, row), members(held, row)
            if support[row] < CLEAR or scores[row] < before[parts].max(initial=0) + 1e-6:
                continue
            taken = self.owner[ids] >= len(before)
            if np.average(taken, weights=area[ids]) > 0.2:
                continue
            ids = ids[~taken]
            in_shell = np.average(shell[ids], weights=area[ids]) > MOST_SHELL
            if not in_shell or is_panel(self.survey, surfels[ids].indices):
                label = self.label[parts[sizes[parts].argmax()]] if len(parts) else self.unnamed
                self._add(ids, label, scores[row])

    def unpack(self, sets: csr_matrix, support: np.ndarray) -> None:
        """Take small sets, up to half of it, out of a large object that no picture shows whole."""
        table, area, hosts = self._table(), self.area, self.owner.copy()
        sizes, verdict = table @ area, self.lifted.judge(table, area)
        spare = np.where((sizes > LARGE) & (verdict.support < WEAK), sizes / 2, 0)
        for row in range(len(support)):
            ids = members(sets, row)
            shares = np.bincount(hosts[ids] + 1, area[ids])
            host, size = shares.argmax() - 1, shares.max()
            ids = ids[hosts[ids] == host]
            fits = host >= 0 and LEAST_AREA < size < min(SMALL, spare[host])
            if fits and size > 0.7 * shares.sum() and (self.owner[ids] == host).all():
                spare[host] -= size
                self._add(ids, self.unnamed, (support[row] + UNKNOWN) / 2)

    def _around_objects(self, sets: csr_matrix) -> csr_matrix:
        """Give sets each object whole or not at all, and no floor. Drop any that change much."""
        table, area = self._table(), self.area
        shares = sets @ diags(area) @ table.T @ diags(1 / (table @ area).clip(1e-12))
        free = diags((self.owner < 0) & ~self.survey.level, dtype=bool)
        fitted = (shares > 0.5) @ table + sets @ free
        alike = fitted.multiply(sets) @ area > 0.6 * ((fitted + sets) @ area)
        return distinct(fitted[alike & (fitted @ area > LEAST_AREA)])

    def _table(self) -> csr_matrix:
        return _sets(self.owner, len(self.score))

    def _add(self, ids: np.ndarray, label: int, score: float) -> None:
        self.owner[ids] = len(self.score)
        self.label.append(label)
        self.score.append(score)


def _sets(owner: np.ndarray, count: int) -> csr_matrix:
    """Return which of M items each of I owners has, (I, M) bool, from their owners, (M,), or -1."""
    used = np.flatnonzero(owner >= 0)
    return csr_matrix((np.ones(len(used), bool), (owner[used], used)), (count, len(owner)))


def _by_superpoint(values: np.ndarray, fine: np.ndarray, count: int) -> np.ndarray:
    """Carry whole numbers, (N,), that are alike within each superpoint to those, (S,)."""
    carried = np.full(count + 1, -1)
    carried[fine] = values
    return carried[:-1]
