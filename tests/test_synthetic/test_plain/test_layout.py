import numpy as np

from msta3d.synthetic.core.shapes import Solids
from msta3d.synthetic.plain.layout import Layout


def test_parts_have_volume_and_stay_within_the_walls():
    for seed in range(100):
        layout = Layout(np.random.default_rng(seed))
        solids = Solids(layout.items)
        assert (solids.radius > 0).all()
        assert (np.abs(solids.centre[:, :2]) < layout.half + 0.14).all()
        assert (np.abs(layout.viewpoints(13)[:, :2]) < layout.half).all()


def test_separate_furniture_does_not_intersect():
    for seed in range(30):
        items = Layout(np.random.default_rng(seed)).items
        large = [item for item in items if item.label in (3, 4, 6, 7, 10, 14, 24)]
        solids = Solids(large)
        local = np.einsum("pij,qpj->qpi", solids.axes, solids.centre[:, None] - solids.centre)
        inside = (np.abs(local) < solids.half).all(2)
        assert not (inside & (solids.item[:, None] != solids.item)).any()
