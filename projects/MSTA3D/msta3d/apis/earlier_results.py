"""Going on from a result on disk."""

import os
from pathlib import Path

from msta3d.fileio.places import recall
from msta3d.fileio.results import read_segmentation, result_arrays
from msta3d.structures.naming import Naming
from msta3d.structures.segmentation import Segmentation


def open_result(file: str | os.PathLike) -> tuple[Path, Segmentation]:
    """Return the .npz file of the result that has this file, and its objects."""
    path = Path(os.path.expanduser(file))
    path = result_arrays(path) or path
    return path, read_segmentation(path)


def encoder_of(naming: Naming) -> str:
    """Return the name or folder of the model that made a stored naming."""
    known = recall(naming.fingerprint) if naming.encoder.startswith("./") else []
    return next((str(folder) for folder in known if folder.is_dir()), naming.encoder)
