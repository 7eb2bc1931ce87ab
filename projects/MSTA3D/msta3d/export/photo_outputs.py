"""The files of one labelled photo."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msta3d.export.staging import staged
from msta3d.visualization.label_picture import save_label_picture

FORMAT_VERSION = 1


def write_photo_outputs(
    out_dir: Path, stem: str, photo: np.ndarray, labels: np.ndarray, names: Sequence[str]
) -> list[Path]:
    """Write `<stem>_names.png` and `<stem>_names.npz`, both or neither, and return their paths.

    Args:
        out_dir: The folder, which is made if needed.
        stem: That of the photo's file.
        photo: (H, W, 3) uint8.
        labels: Indices into `names`, (H, W).
        names: The K names.
    """
    picture, arrays = f"{stem}_names.png", f"{stem}_names.npz"
    with staged(out_dir) as new:
        save_label_picture(new / picture, photo, labels, names)
        np.savez_compressed(
            new / arrays,
            label=labels.astype(np.int16),
            classes=np.array(names, str),
            format_version=FORMAT_VERSION,
        )
    return [out_dir / picture, out_dir / arrays]
