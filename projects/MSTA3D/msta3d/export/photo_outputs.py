"""The files of one labelled photo."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from msta3d.export.result_folder import ResultFolder
from msta3d.fileio.ownership import owner_of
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

    def files(stem: str) -> list[str]:
        return [f"{stem}.png", f"{stem}.npz"]

    def fill(stem: str, new: Path) -> None:
        picture, arrays = (new / name for name in files(stem))
        save_label_picture(picture, photo, labels, names)
        np.savez_compressed(
            arrays,
            label=labels.astype(np.int16),
            classes=np.array(names, str),
            format_version=FORMAT_VERSION,
        )

    owner = owner_of("photo", source)
    stems = (f"{stem}_names" for stem in folder.stems(source, owner, source.suffix[1:]))
    return folder.put(stems, owner, files, fill)
