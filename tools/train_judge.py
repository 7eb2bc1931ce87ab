"""Trains the network that judges a scan's unit and up direction, on generated rooms alone.

python tools/train_judge.py [OUT.safetensors]   # About 13 minutes on one core.
"""

import sys

import numpy as np
import torch
from safetensors.torch import save_file
from scipy.spatial.transform import Rotation
from torch.nn.functional import dropout, softplus

from msta3d.geometry import judge
from msta3d.geometry.thinning import fill_gaps
from msta3d.geometry.upright import up_candidates
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.room import generate_room
from msta3d.synthetic.varied.room import generate_varied_room

ROOMS, FORMS, PLACES, EPOCHS = 1000, 6, 40, 24
WRONG_UPS, WRONG_UNITS = 4, 4


def furnished(rng, scan):
    """Return a room's points, perhaps without walls or furniture, or with a higher ceiling."""
    xyz, kind, ids = scan.xyz.copy(), scan.fields["semantic"], scan.fields["instance"]
    kept = np.ones(len(xyz), bool)
    if rng.random() < 0.25:  # Few things, or none.
        stays = rng.random(ids.max() + 1) < rng.uniform(0, 0.6)
        kept = stays[ids] | np.isin(kind, (Label.WALL, Label.FLOOR, Label.CEILING))
    if rng.random() < 0.15:  # Someone walked around the things, and not along the walls.
        kept &= (kind != Label.WALL) & (xyz[:, 2] < rng.uniform(0.8, 1.5))
    if rng.random() < 0.3:
        xyz[:, 2] += (xyz[:, 2] - 1.8).clip(0) * rng.uniform(0, 2.5)
    return xyz[kept] if kept.sum() > 3000 else xyz


def one_view(rng, xyz):
    """Return what a depth camera at eye level sees."""
    eye = (*rng.choice(xyz)[:2] * 0.7, rng.uniform(1, 1.6))
    gaze = Rotation.from_euler("zy", (rng.uniform(0, 7), rng.uniform(-0.6, 0.1)))
    seen = gaze.apply(xyz - eye)
    rows = np.flatnonzero((np.abs(seen[:, 1:]) < seen[:, :1] * (0.6, 0.45)).all(1))
    pixels = np.unique(seen[rows, 1:] / seen[rows, :1] // 0.04 @ (1, 99), return_inverse=True)[1]
    nearest = np.full(len(rows), np.inf)
    np.minimum.at(nearest, pixels, seen[rows, 0])
    return xyz[rows[seen[rows, 0] < 1.15 * nearest[pixels]]]


def as_it_comes(rng, xyz):
    """Return a room as people scan it: whole or in part, with a ceiling or more storeys."""
    low, high = np.percentile(xyz, (0.5, 99.5), 0)
    if rng.random() < 0.25:  # Nobody looked up.
        high[2] = min(high[2], low[2] + rng.uniform(1.1, 2.2))
        xyz = xyz[xyz[:, 2] <= high[2]]
    if high[2] - low[2] > 1.3 and rng.random() < 0.35:
        rows = rng.random(len(xyz)) < 0.5
        ceiling = rng.uniform(low, high, (rows.sum(), 3)) if rng.random() < 0.5 else xyz[rows]
        ceiling[:, 2] = rng.normal(high[2], 0.005, len(ceiling))
        xyz = np.r_[xyz, ceiling]
    if (draw := rng.random()) < 0.65:
        plan = Rotation.from_euler("z", rng.uniform(0, 7)).apply(xyz - rng.choice(xyz))[:, :2]
        part = xyz[(np.abs(plan) < rng.uniform(0.6, 2.6, 2)).all(1)]
        part = one_view(rng, xyz) if draw < 0.2 else part
        xyz = part if len(part) > 1000 else xyz
    if rng.random() < 0.1:
        rise = (0, 0, max(high[2] - low[2], 1.3) + rng.uniform(0.15, 0.7))
        xyz = np.concatenate([xyz + np.multiply(rise, k) for k in range(rng.integers(2, 4))])
    if rng.random() < 0.15:  # Reflections in the floor.
        xyz = np.r_[xyz, xyz[rng.random(len(xyz)) < rng.uniform(0, 0.1)] * (1, 1, -1)]
    if rng.random() < 0.12:
        xyz = xyz[rng.random(len(xyz)) < rng.uniform(0.06, 0.5)]
    elif rng.random() < 0.75:  # Dense, and perhaps with thick surfaces.
        more = fill_gaps(xyz, min(4 * len(xyz), 100_000))
        xyz = np.r_[xyz, more + rng.normal(0, rng.choice([0, 0.01, 0.025, 0.05]), more.shape)]
    tilt = rng.normal(0, rng.choice([0.01, 0.04, 0.12]), 2)
    return Rotation.from_euler("xy", tilt).apply(xyz) * np.exp(rng.normal(0, 0.1, 3))


def readings(rng, xyz):
    """Yield the features and size of the right reading, and then of wrong ones."""
    sight = judge.Sight(xyz)
    right = sight.glance()
    others = [up for up in up_candidates(right) if abs(up[2]) < 0.8]
    ups = [(0, 0, 1), (0, 0, -1), *rng.permutation(others)[: WRONG_UPS - 1]]
    pairs = [(right, up) for up in ups]
    for sign in np.resize([1, -1], WRONG_UNITS):
        scale = np.exp(sign * (0.7 + min(rng.exponential(0.7), 2)))
        pairs.append((sight.glance(scale), ups[rng.integers(len(ups)) * (rng.random() < 0.4)]))
    for cells, up in pairs:
        features = np.resize(found := judge.describe(cells, up, PLACES), (PLACES, found.shape[1]))
        yield features.astype(np.float16), judge.size_of(cells)


def examples(rooms):
    rng, rows = np.random.default_rng(0), []
    for index in range(rooms):
        scan = (generate_varied_room if index % 8 else generate_room)([9, index])
        rows += [list(readings(rng, as_it_comes(rng, furnished(rng, scan)))) for _ in range(FORMS)]
    return [torch.from_numpy(np.array([[r[part] for r in row] for row in rows])) for part in (0, 1)]


def train(features, sizes, epochs):
    torch.manual_seed(0)
    shapes = dict(first=(features.shape[-1], 96), second=(96, 48), head=(48, 24))
    weights = {}
    for name, (rows, columns) in dict(shapes, size=(1, 24), out=(24, 1)).items():
        weights[name] = (torch.randn(rows, columns) / max(rows, 24) ** 0.5).requires_grad_()
        weights[f"{name}_bias"] = torch.zeros(columns, requires_grad=True)
    batches = [b for _ in range(epochs) for b in torch.randperm(len(features)).split(16)]
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, len(batches))
    for batch in batches:
        odds = judge.network(weights, dropout(features[batch].float(), 0.1), sizes[batch])
        # The right reading has to win, and to be likely by itself while the others are not.
        alone = softplus(-odds[:, 0]) + softplus(odds[:, 1:]).mean(1)
        optimiser.zero_grad()
        (alone - odds.log_softmax(1)[:, 0]).mean().backward()
        optimiser.step()
        schedule.step()
    return weights


if __name__ == "__main__":
    save_file(train(*examples(ROOMS), EPOCHS), sys.argv[1] if sys.argv[1:] else judge.WEIGHTS)
