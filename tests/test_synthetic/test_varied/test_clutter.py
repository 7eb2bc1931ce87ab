import numpy as np

from msta3d.synthetic.core.dice import Dice
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.core.shapes import Item, Ledge, Part, Use, turn
from msta3d.synthetic.varied import props
from msta3d.synthetic.varied.clutter import Clutter, Stock
from msta3d.synthetic.varied.space import Space


def cluttered(seed, host, stock):
    """Return the host and what was added, with its positions in the host's frame."""
    space = Space(np.array([0, 6, 6 + 6j, 6j]), np.empty((0, 8)))
    space.add([host.moved(3, 2, yaw=0.7)])
    Clutter(Dice(np.random.PCG64(seed)), space, stock).scatter()
    host, *things = space.items
    places = np.reshape([thing.position for thing in things], (-1, 3))
    return host, things, turn(places - (3, 2, 0), -0.7)


def test_things_rest_on_the_table_the_floor_or_each_other():
    top = Part((0, 0, 0.7), (2, 1, 0.05))
    table, kinds = Item(Label.TABLE, (2, 1, 0.75), [top], surface=0.75), set()
    for seed in range(12):
        _, things, places = cluttered(seed, table, Stock(2, (props.box,), (props.box,)))
        tops = [thing.position[2] + thing.size[2] for thing in things]
        for index, (x, y, z) in enumerate(places):
            if z in (0, 0.75):
                assert (abs(x) < 1 and abs(y) < 0.5) == (z == 0.75)
            else:
                below = places[:index][np.isclose(tops[:index], z)]
                assert np.hypot(*(below[:, :2] - (x, y)).T).min() < 0.4
            kinds.add(z if z in (0, 0.75) else "piled")
    assert kinds == {0, 0.75, "piled"}


def test_a_compartment_keeps_its_things_apart_and_its_tiny_ones_for_the_shelf():
    ledges = (
        Ledge((0, 0, 0.5), (1, 0.3, 0.3), Use.BOOKS),
        Ledge((0, 0, 1), (1, 0.3, 0.3), Use.GOODS),
    )
    shelf = Item(Label.BOOKSHELF, (1, 0.3, 1.4), [Part((0, 0, 0), (1, 0.02, 1.4))], ledges=ledges)
    runs = joined = 0
    for seed in range(20):
        host, things, places = cluttered(seed, shelf, Stock(0, (), ()))
        sizes = np.reshape([thing.size for thing in things], (-1, 3))
        assert Label.UNANNOTATED not in [thing.label for thing in things]
        assert (sizes[:, 2] < 0.301).all() and (abs(places[:, 0]) + sizes[:, 0] / 2 < 0.501).all()
        for z in (0.5, 1):
            x, half = places[places[:, 2] == z, 0], sizes[places[:, 2] == z, 0] / 2
            assert (np.sort(x - half)[1:] >= np.sort(x + half)[:-1]).all()
        runs += any(t.label == Label.BOOKS and t.position[2] == 0.5 for t in things)
        joined += len(host.parts) > 1
    assert runs > 10 and joined > 5
