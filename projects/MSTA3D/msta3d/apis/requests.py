"""From what a user asks for, in a file's own frame, to a prompt for the model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData

from msta3d.apis.clicking import Clicker
from msta3d.apis.item import Item
from msta3d.fileio.names import read_names
from msta3d.geometry.sizes import object_figures, storey_figures
from msta3d.geometry.surface import Surface
from msta3d.ops.annotations import click_prompt, mask_prompt
from msta3d.ops.clicks import Clicks
from msta3d.ops.objects import Shell
from msta3d.structures.errors import InputError
from msta3d.structures.masks import SuperpointMasks
from msta3d.structures.prompts import EncodedScan, Prompt
from msta3d.structures.segmentation import Segmentation

CLICK_REACH = 0.3  # Metres.
MAX_LETTERS, MAX_CLICKS = 5000, 200
POINTS = ("click", "add", "remove")


@dataclass(frozen=True, eq=False)
class Encoded:
    """A scan after the backbone, ready for any number of prompts.

    Attributes:
        item: The scan as it was read.
        scan: What the model made of it.
        shell: What its superpoints are of the building, if the model knows.
        clicker: What answers clicks on it, if a `ClickHead` suits the model.
    """

    item: Item
    scan: EncodedScan = field(repr=False)
    shell: Shell | None = field(default=None, repr=False)
    clicker: Clicker | None = field(default=None, repr=False)

    def measured(self, result: Segmentation) -> Segmentation:
        """Give a prompt's objects their sizes. The storeys' figures are the same for any prompt."""
        surface, storeys = self._bare
        return replace(result, **object_figures(result, surface, self.item.points.frame), **storeys)

    @cached_property
    def _bare(self) -> tuple[Surface, dict]:
        none = torch.zeros(0, len(self.scan.sizes), dtype=torch.bool)
        objects = InstanceData(
            masks=SuperpointMasks(none, self.scan.superpoints),
            labels_3d=torch.zeros(0).long(),
            scores_3d=torch.zeros(0),
        )
        surface = Surface.of(self.item.points.scan, self.item.points.frame)
        return surface, storey_figures(self.item.result(objects, (), 0, False, self.shell), surface)

    def nearest(self, places: np.ndarray) -> np.ndarray:
        """Return the model's point, (K,), that is nearest to each of the file's places, (K, 3)."""
        xyz, rows = self.scan.xyz, []
        for click in torch.from_numpy(self.item.frame.to_model(places)).to(xyz):
            gap, row = (xyz - click).norm(dim=1).min(0)
            if gap > CLICK_REACH:
                raise InputError(
                    f"{self.item.points.name}: the click is {gap:.3g} m from the nearest point, "
                    f"and may be {CLICK_REACH} m at most; {_extent(self)}"
                )
            rows.append(int(row))
        return np.array(rows, np.int64)


@dataclass(frozen=True, eq=False)
class Request:
    """At most one prompt. With none, all objects are asked for.

    Attributes:
        names: As `read_names` takes them.
        text: A sentence about one object.
        click: A point on it, (3,), in the file's frame and unit; or one on each of several, (K, 3).
        box: Two opposite corners around it, (6,), likewise.
        mask: Its points in the file, (N,) bool.
        like: An object of another scan: a result's file and the id, then the scan's file if that
            is not found by its name; or an `Encoded` scan and a mask on it.
        add: Points that the one object is to hold too, (A, 3), in the file's frame and unit.
        remove: Points that it is not to hold, likewise.
    """

    names: str | os.PathLike | Sequence[str] | None = None
    text: str | None = None
    click: Any = None
    box: Any = None
    mask: Any = None
    like: tuple | None = None
    add: Any = None
    remove: Any = None

    def __post_init__(self) -> None:
        for name in POINTS:
            object.__setattr__(self, name, _places(name, getattr(self, name)))
        given = [k for k, v in vars(self).items() if k not in POINTS and v is not None]
        if len(given := given + ["click"] * bool(len(self.click))) > 1:
            raise InputError(f"give one prompt, not {' and '.join(given)}")
        if self.corrects and (given in ([], ["names"]) or len(self.click) > 1):
            raise InputError("--add and --remove correct one object; pick it, as with one --click")
        if self.names is not None:
            object.__setattr__(self, "names", read_names(self.names))
        if self.text is not None:
            if not isinstance(self.text, str) or not any(map(str.isalnum, self.text)):
                raise InputError('--text holds no words; give some, as in "the largest table"')
            if len(self.text) > MAX_LETTERS:
                raise InputError(
                    f"--text has {len(self.text):,} letters, over the limit of {MAX_LETTERS:,}"
                )
            if self.text.encode(errors="ignore").decode() != self.text:
                raise InputError("--text holds bytes that are not text")
        if self.box is not None:
            object.__setattr__(self, "box", _numbers("box", self.box, 6, 1)[0])

    @property
    def corrects(self) -> bool:
        """Whether it adds or removes anything."""
        return bool(len(self.add) or len(self.remove))

    def clicks(self, encoded: Encoded) -> Clicks:
        """Return the points of `click`, `add` and `remove` on a scan."""
        rows = encoded.nearest(np.r_[self.click, self.add, self.remove])
        adds = np.arange(len(rows)) < len(rows) - len(self.remove)
        if np.isin(rows[adds], rows[~adds]).any():
            raise InputError(f"{encoded.item.points.name}: a point is both added and removed")
        firsts = np.sort(np.unique(rows, return_index=True)[1])
        return Clicks(rows[firsts], adds[firsts])

    def prompt(self, encoded: Encoded) -> Prompt:
        """Return the prompt for a scan. `like` is the inferencer's to resolve."""
        scan, name = encoded.scan, encoded.item.points.name
        if self.names is not None:
            return Prompt("names", tuple(map(str, self.names)))  # type: ignore[arg-type]
        if self.text is not None:
            return Prompt("text", (" ".join(self.text.split()),))
        if self.mask is not None:
            return marked(encoded, self.mask, "mask")
        if len(self.click):
            rows = torch.from_numpy(encoded.nearest(self.click)).to(scan.xyz.device)
            return click_prompt(scan.xyz, scan.superpoints, rows)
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


def checked_mask(encoded: Encoded, mask: Any) -> np.ndarray:
    """Return a mask over the points of a scan's file as an array, (N,) bool."""
    mask, points = np.asarray(mask), encoded.item.points
    if mask.dtype != bool or mask.shape != points.rows.shape:
        raise InputError(
            f"{points.name}: a mask needs a bool for each of {len(points.rows)} points"
        )
    return mask


def marked(encoded: Encoded, mask: Any, kind: str) -> Prompt:
    """Return the prompt for a mask, (N,) bool, over the points of a scan's file."""
    mask, fine, scan = checked_mask(encoded, mask), encoded.item.superpoints[:, 0], encoded.scan
    inside, sizes = (
        np.bincount(ids + 1, minlength=len(scan.sizes) + 1)[1:] for ids in (fine[mask], fine)
    )
    if not inside.any():
        raise InputError(f"{encoded.item.points.name}: the mask holds no point")
    shares = inside / sizes.clip(1)
    chosen = torch.from_numpy(shares > shares.max() / 2).to(scan.xyz.device)
    return mask_prompt(scan.xyz, scan.superpoints, chosen[None, scan.superpoints], kind)


def _places(name: str, value: Any) -> np.ndarray:
    return _numbers(name, () if value is None else value, 3, MAX_CLICKS, least=0)


def _numbers(name: str, value: Any, count: int, most: int, least: int = 1) -> np.ndarray:
    """Return from `least` to `most` rows of `count` numbers. One row may come flat."""
    try:
        numbers = np.asarray(value, float)
    except (TypeError, ValueError):
        numbers = np.full(1, np.nan)
    fits = numbers.size in (least * count, count) or (most > 1 and numbers.shape[1:] == (count,))
    if not fits or not np.isfinite(numbers).all():
        raise InputError(f"--{name} takes {count} finite numbers, not {value!r:.80}")
    if numbers.size > most * count:
        raise InputError(f"--{name} is given {len(numbers):,} times, and the limit is {most}")
    return numbers.reshape(-1, count)


def _extent(encoded: Encoded) -> str:
    xyz = encoded.item.frame.to_file(encoded.scan.xyz.cpu().numpy())
    low, high = (" ".join(f"{value:.2f}" for value in end) for end in (xyz.min(0), xyz.max(0)))
    return f"in its own frame and unit, the scan spans {low} to {high}"
