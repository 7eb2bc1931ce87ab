import os
from pathlib import Path
from typing import Any

import numpy as np

from msta3d.apis.scans import open_scan
from msta3d.fileio.ownership import owner_of, write_file
from msta3d.ops.numbering import renumber
from msta3d.structures.errors import InputError

FORMAT_VERSION = 1


def write_superpoints(
    path: str | os.PathLike, out: str | os.PathLike, **reading: Any
) -> np.ndarray:
    """Compute a scan's superpoints as `msta3d segment` does, and save them as `fine` and `coarse`.

    Args:
        path: A point cloud or mesh in any format that `read_scan` takes.
        out: The `.npz` file to write. Only this scan's earlier, unchanged one is replaced.
        **reading: `columns`, `unit` and `up`, as for `MSTA3DInferencer`.

    Returns:
        Each point's fine and coarse superpoint in file order, (N, 2); -1 for an unused point.
    """
    path, out = Path(path), Path(out)
    if out.exists() and out.samefile(path):
        raise InputError(f"{out}: this is the scan itself; choose another name for the output")
    if out.suffix.lower() != ".npz" or out.is_dir():
        raise InputError(f"{out}: the output must be a file whose name ends in .npz")
    points = open_scan(path, **reading)
    ids = points.to_file(points.superpoints()).astype(np.int64)
    for scale in ids.T:  # Those that hold only points sampled on faces would leave gaps.
        scale[scale >= 0] = renumber(scale[scale >= 0])[0]

    def write(new: Path) -> None:
        with new.open("wb") as file:
            np.savez_compressed(
                file, fine=ids[:, 0], coarse=ids[:, 1], format_version=FORMAT_VERSION
            )

    write_file(out, owner_of("superpoints", path), write)
    return ids
