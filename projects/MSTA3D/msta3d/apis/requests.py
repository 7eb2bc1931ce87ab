"""From what a user asks for, in a file's own frame, to a prompt for the model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from msta3d.apis.item import Item
from msta3d.fileio.names import read_names
from msta3d.ops.annotations import click_prompt, mask_prompt
from msta3d.ops.objects import Shell
from msta3d.structures.errors import InputError
from msta3d.structures.prompts import EncodedScan, Prompt

CLICK_REACH = 0.3  # Metres.
MAX_LETTERS = 5000


@dataclass(frozen=True, eq=False)
class Encoded:
    """A scan after the backbone, ready for any number of prompts.

    Attributes:
        item: The scan as it was read.
        scan: What the model made of it.
        shell: What its superpoints are of the building, if the model knows.
    """

    item: Item
    scan: EncodedScan = field(repr=False)
    shell: Shell | None = field(default=None, repr=False)


@dataclass(frozen=True, eq=False)
class Request:
    """At most one prompt. With none, all objects are asked for.

    Attributes:
        names: As `read_names` takes them.
        text: A sentence about one object.
        click: A point on it, (3,), in the file's frame and unit.
        box: Two opposite corners around it, (6,), likewise.
        mask: Its points in the file, (N,) bool.
        like: An object of another scan: a result's file and the id, then the scan's file if that
            is not found by its name; or an `Encoded` scan and a mask on it.
    """

    names: str | os.PathLike | Sequence[str] | None = None
    text: str | None = None
    click: Any = None
    box: Any = None
    mask: Any = None
    like: tuple | None = None

    def __post_init__(self) -> None:
        if len(given := [name for name, value in vars(self).items() if value is not None]) > 1:
            raise InputError(f"give one prompt, not {' and '.join(given)}")
        if self.names is not None:
            object.__setattr__(self, "names", read_names(self.names))
        if self.text is not None:
            if not isinstance(self.text, str) or not any(map(str.isalnum, self.text)):
                raise InputError('--text holds no words; give some, as in "the largest table"')
            if len(self.text) > MAX_LETTERS:
                raise InputError(f"--text has {len(self.text):,} letters; give one short sentence")
            if self.text.encode(errors="ignore").decode() != self.text:
                raise InputError("--text holds bytes that are not text")
        for name, count in (("click", 3), ("box", 6)):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, _numbers(name, value, count))

    def prompt(self, encoded: Encoded) -> Prompt:
        """Return the prompt for a scan. `like` is the inferencer's to resolve."""
        scan, name = encoded.scan, encoded.item.points.name
        if self.names is not None:
            return Prompt("names", tuple(map(str, self.names)))  # type: ignore[arg-type]
        if self.text is not None:
            return Prompt("text", (" ".join(self.text.split()),))
        if self.mask is not None:
            return marked(encoded, self.mask, "mask")
        if self.click is not None:
            click = torch.from_numpy(encoded.item.frame.to_model(self.click)).to(scan.xyz)
            gap, row = (scan.xyz - click).norm(dim=1).min(0)
            if gap > CLICK_REACH:
                raise InputError(
                    f"{name}: the click is {gap:.3g} m from the nearest point, and may be "
                    f"{CLICK_REACH} m at most; {_extent(encoded)}"
                )
            return click_prompt(scan.xyz, scan.superpoints, row[None])
        if self.box is not None:
            xyz = encoded.item.frame.to_file(scan.xyz.cpu().numpy())
            low, high = np.sort(self.box.reshape(2, 3), 0)
            if (low == high).any():
                raise InputError("--box has no volume; give two opposite corners")
            if not (inside := ((xyz >= low) & (xyz <= high)).all(1)).any():
                raise InputError(f"{name}: the box holds no point; {_extent(encoded)}")
            marks = torch.from_numpy(inside).to(scan.xyz.device)[None]
            return mask_prompt(scan.xyz, scan.superpoints, marks, "box")
        return Prompt()


def marked(encoded: Encoded, mask: Any, kind: str) -> Prompt:
    """Return the prompt for a mask, (N,) bool, over the points of a scan's file."""
    mask, fine, scan = np.asarray(mask), encoded.item.superpoints[:, 0], encoded.scan
    if mask.dtype != bool or mask.shape != fine.shape:
        raise InputError(
            f"{encoded.item.points.name}: a mask needs a bool for each of {len(fine)} points"
        )
    inside, sizes = (
        np.bincount(ids + 1, minlength=len(scan.sizes) + 1)[1:] for ids in (fine[mask], fine)
    )
    if not inside.any():
        raise InputError(f"{encoded.item.points.name}: the mask holds no point")
    shares = inside / sizes.clip(1)
    chosen = torch.from_numpy(shares > shares.max() / 2).to(scan.xyz.device)
    return mask_prompt(scan.xyz, scan.superpoints, chosen[None, scan.superpoints], kind)


def _numbers(name: str, value: Any, count: int) -> np.ndarray:
    try:
        numbers = np.asarray(value, float).ravel()
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if len(numbers) != count or not np.isfinite(numbers).all():
        raise InputError(f"--{name} takes {count} finite numbers, not {value!r:.80}")
    return numbers


def _extent(encoded: Encoded) -> str:
    xyz = encoded.item.frame.to_file(encoded.scan.xyz.cpu().numpy())
    low, high = (" ".join(f"{value:.2f}" for value in end) for end in (xyz.min(0), xyz.max(0)))
    return f"in its own frame and unit, the scan spans {low} to {high}"
