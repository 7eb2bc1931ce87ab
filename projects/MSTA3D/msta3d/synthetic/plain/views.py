"""Pictures of generated rooms, with the class of each pixel."""

from collections.abc import Iterator, Sequence

import numpy as np

from msta3d.rendering.splatting import fit_surfels, render, with_holes_filled
from msta3d.rendering.viewpoints import aim, best_azimuths, in_the_way
from msta3d.synthetic.core.furniture import Label
from msta3d.synthetic.room import generate_room

SIZE = 224
_UNNAMED = (Label.UNANNOTATED, Label.OTHER_FURNITURE, Label.OTHER_PROP)


def render_views(seed: Sequence[int], count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Generate a room, and aim at an object of each of its classes in turn.

    Yields:
        `count` times an image, (SIZE, SIZE, 3) uint8, and its NYU40 ids, (SIZE, SIZE) uint8,
        with 0 where it shows no point.
    """
    room, rng = generate_room(seed), np.random.default_rng([*seed, 1])
    semantic, instance = room.fields["semantic"], room.fields["instance"]
    surfels = fit_surfels(room.xyz, room.rgb, instance)
    classes = np.setdiff1d(semantic, (*_UNNAMED, Label.WALL, Label.FLOOR))
    for label in np.resize(rng.permutation(classes if len(classes) else [Label.WALL]), count):
        own = instance == rng.choice(instance[semantic == label])
        rest = np.flatnonzero(~own)
        body, others = surfels.take(np.flatnonzero(own)), surfels.take(rest)
        azimuth = rng.choice(best_azimuths(body, others, 3))
        camera = aim(body.xyz, azimuth, SIZE, rng.uniform(1.2, 2.2), rng.uniform(0.25, 0.6))
        rows = np.r_[np.flatnonzero(own), rest[~in_the_way(body, others, camera)]]
        _, layer, front = render(surfels.take(rows), camera)
        image = with_holes_filled(layer).clip(0, 255).astype(np.uint8)
        yield image, np.append(semantic[rows], 0).astype(np.uint8)[front]
