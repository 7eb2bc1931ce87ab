"""The archive that ScanNet's benchmark server takes for 3D instance segmentation."""

import io
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from msta3d.fileio.ownership import InTheWayError, owner_of, write_file
from msta3d.structures.errors import InputError
from msta3d.structures.masks import SuperpointMasks


@dataclass(frozen=True)
class SubmittedScene:
    """A scene's predictions, compressed so that a whole split can wait in memory.

    Attributes:
        name: The scan's name, such as `scene0707_00`.
        num_masks: How many masks it has.
        arrays: An `.npz` file of what `pack` was given.
    """

    name: str
    num_masks: int
    arrays: bytes

    @classmethod
    def pack(
        cls, name: str, masks: SuperpointMasks, label_ids: np.ndarray, scores: np.ndarray
    ) -> "SubmittedScene":
        """Take I masks on the CPU, over all the mesh's vertices, with raw ids and scores, (I,)."""
        if name.split() != [name]:
            raise InputError(f"'{name}': a submission cannot hold a scene name with a space")
        superpoints = masks.superpoints.numpy().astype(np.min_scalar_type(masks.members.shape[1]))
        file = io.BytesIO()
        np.savez_compressed(file, masks.members.numpy(), superpoints, label_ids, scores)
        return cls(name, len(scores), file.getvalue())


def write_submission(path: Path, scenes: Sequence[SubmittedScene]) -> Path:
    """Write the archive, and return its path.

    It replaces only an unchanged one for the same scenes. If another file has the name, the
    archive is `NAME_2.zip`, or the next that may be written.
    """
    names = Counter(scene.name for scene in scenes)
    for name, times in names.items():
        if times > 1:
            raise InputError(f"{path}: {times} scenes are named {name}")
    owner, target, numbers = owner_of("submission", *sorted(names)), path, count(2)
    while True:
        with suppress(InTheWayError):
            write_file(target, owner, lambda file: _write_zip(file, scenes))
            return target
        target = path.with_stem(f"{path.stem}_{next(numbers)}")


def _write_zip(path: Path, scenes: Sequence[SubmittedScene]) -> None:
    """Write `NAME.txt` for each scene at the root, and the masks in `predicted_masks/`."""
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for scene in scenes:
            members, superpoints, label_ids, scores = np.load(io.BytesIO(scene.arrays)).values()
            listing = []
            for i, row in enumerate(members):
                mask_path = f"predicted_masks/{scene.name}_{i:03d}.txt"
                archive.writestr(
                    mask_path, np.where(row, b"1\n", b"0\n").take(superpoints).tobytes()
                )
                # Every digit of the score: rounding would make ties, which change AP.
                score = np.format_float_positional(scores[i], trim="0")
                listing.append(f"{mask_path} {label_ids[i]} {score}\n")
            archive.writestr(f"{scene.name}.txt", "".join(listing))
