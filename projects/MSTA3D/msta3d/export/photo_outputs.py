"""The files of one labelled photo."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msta3d.export.result_folder import ResultFolder
from msta3d.export.staging import staged
from msta3d.visualization.label_picture import save_label_picture

FORMAT_VERSION = 1


def write_photo_outputs(
    folder: ResultFolder, source: Path, photo: np.ndarray, labels: np.ndarray, names: Sequence[str]
) -> list[Path]:
    """Write `<stem>_names.png` and `<stem>_names.npz`, both or neither, and return their paths.

    Args:
        folder: Where to write. It chooses the stem, so that only this photo's files are replaced.
        source: The photo's file.
        photo: (H, W, 3) uint8.
        labels: Indices into `names`, (H, W).
        names: The K names.
    """

    def outputs(stem: str) -> list[Path]:
        return [folder.folder / f"{stem}_names.{suffix}" for suffix in ("png", "npz")]

    identity = os.fsencode(source.resolve())
    with folder.claim(source, identity, outputs) as stem, staged(folder.folder) as new:
        picture, arrays = (new / path.name for path in outputs(stem))
        save_label_picture(picture, photo, labels, names)
        np.savez_compressed(
            arrays,
            label=labels.astype(np.int16),
            classes=np.array(names, str),
            format_version=FORMAT_VERSION,
        )
    return outputs(stem)
