import os
from pathlib import Path

from msta3d.preparation.sources.generated_shapes import write_shapes


def generate_shapes(
    out: str | os.PathLike, shapes: int = 200, seed: int = 0, workers: int | None = None
) -> None:
    """Generate single objects: `out/classes` to classify, and `out/parts` to segment.

    Args:
        out: A folder. What an earlier call wrote there is replaced.
        shapes: Training shapes of each class; validation and test get a fifth as many.
        seed: With its split, class and number, it decides a shape.
        workers: Processes: by default one a core, up to eight.
    """
    write_shapes(Path(out), shapes, seed, workers)
