"""The archive that ScanNet's benchmark server takes for 3D instance segmentation."""

import io
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from msta3d.fileio.atomic import atomic_path
from msta3d.structures.errors import InputError
from msta3d.structures.masks import SuperpointMasks


@dataclass(frozen=True)
class SubmittedScene:
    """A scene's predictions, compressed so that a whole split can wait in memory.

    Attributes:
        name: The scan's name, such as `scene0707_00`.
        arrays: An `.npz` file of what `pack` was given.
    """

    name: str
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
        return cls(name, file.getvalue())


def write_submission(path: str | os.PathLike, scenes: Sequence[SubmittedScene]) -> None:
    """Write a zip with `NAME.txt` per scene at its root, and the masks in `predicted_masks/`."""
    for name, count in Counter(scene.name for scene in scenes).items():
        if count > 1:
            raise InputError(f"{path}: {count} scenes are named {name}")
    with atomic_path(path) as partial, ZipFile(partial, "w", ZIP_DEFLATED) as archive:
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
