from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msta3d.fileio.atomic import atomic_path
from msta3d.fileio.scans import read_scan
from msta3d.geometry.upright import to_model_frame
from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.errors import InputError

FORMAT_VERSION = 1


def write_superpoints(
    path: str | Path, out: str | Path, *, columns: Sequence[str] | None = None
) -> np.ndarray:
    """Compute a scan's superpoints and save them as the arrays `fine` and `coarse`.

    Args:
        path: A point cloud or mesh in any format that `read_scan` takes. Unless it states
            otherwise, it is in metres with z up.
        out: The `.npz` file to write. An earlier one is replaced.
        columns: Names for the columns of a file that has none.

    Returns:
        Each point's fine and coarse superpoint in file order, (N, 2); -1 without a position.
    """
    out = Path(out)
    if out.exists() and out.samefile(path):
        raise InputError(f"{out}: this is the scan itself; choose another name for the output")
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise InputError(f"{out}: the output must be a file whose name ends in .npz")
    scan = read_scan(path, columns=columns)
    try:
        xyz = scan.xyz @ to_model_frame(scan) if scan.unit or scan.up else scan.xyz
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    superpoints = compute_superpoints(xyz, scan.rgb, scan.faces)
    fine, coarse = superpoints.T
    with atomic_path(out) as partial, partial.open("wb") as file:
        np.savez_compressed(file, fine=fine, coarse=coarse, format_version=FORMAT_VERSION)
    return superpoints
