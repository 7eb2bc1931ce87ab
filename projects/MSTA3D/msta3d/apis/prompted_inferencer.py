"""Finding objects by prompt, and tracking them, from Python."""

import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from mmengine.structures import InstanceData

from msta3d.apis.inferencer import MSTA3DInferencer
from msta3d.apis.requests import Encoded, Request, marked, read_example
from msta3d.export.change_report import ChangeReport
from msta3d.export.result_folder import ResultFolder
from msta3d.geometry.registration import MIN_OVERLAP, move
from msta3d.models.prompted import PromptedMSTA3D
from msta3d.models.prompted.answers import resolved
from msta3d.structures.errors import InputError
from msta3d.structures.prompts import Prompt
from msta3d.structures.segmentation import Segmentation
from msta3d.tracking.follower import Follower, Visit

SHIPPED = "prompted"
_READING, _WRITING = ("columns", "unit", "up"), ("objects", "png", "las")


class PromptedInferencer(MSTA3DInferencer):
    """An `MSTA3DInferencer` that also finds objects by prompt and follows them across scans.

    Args:
        model: As for `MSTA3DInferencer`.
        weights: A checkpoint of a `PromptedMSTA3D`; by default the shipped one.
        device: By default a CUDA device if there is one.
    """

    def __init__(
        self,
        model: str | os.PathLike | Config | dict | None = None,
        weights: str | os.PathLike | None = None,
        device: str | None = None,
    ) -> None:
        super().__init__(model, SHIPPED if weights is None and model is None else weights, device)
        if not isinstance(self.model, PromptedMSTA3D):
            raise InputError(
                f"{weights}: this checkpoint has no prompt heads; leave it out to use the shipped "
                "ones, or train some from it with finetune_from"
            )
        self.model.feature_cache = self.model.text_encoder.cache = None

    @torch.no_grad()
    def encode(self, scan: Any, **reading: Any) -> Encoded:
        """Read one scan, as `__call__` takes them, and run the backbone on it.

        `reading` holds the options of `preprocess`: `columns`, `unit` and `up`.
        """
        if isinstance(scan, Encoded):
            return scan
        if len(inputs := self._inputs_to_list(scan)) != 1:
            raise InputError(f"give one scan to search, not {len(inputs)}")
        (item,) = self.preprocess(inputs, **reading)
        batch = self.model.data_preprocessor(self.collate_fn([item.packed]), False)
        (points,), (sample,) = batch["inputs"]["points"], batch["data_samples"]
        frame = item.placement.copy()
        frame[:3, 3] -= sample.get("center", 0)
        return Encoded(item, self.model.encode(points, sample), frame)

    def find(
        self,
        scan: Any,
        out_dir: str | os.PathLike | None = None,
        score_thr: float | None = None,
        masks: bool = False,
        **options: Any,
    ) -> Segmentation:
        """Return the objects that match a prompt: any number for names, and else one or none.

        Args:
            scan: What `encode` takes or returns.
            out_dir: Where to write the files that `msta3d segment` writes.
            score_thr: In place of the model's threshold for that kind of prompt.
            masks: Whether to keep the overlapping masks too.
            **options: One field of a `Request`; and the options of `encode` and `visualize`.
        """
        return self.find_and_write(scan, out_dir, score_thr, masks, **options)[0]

    def find_and_write(
        self, scan: Any, out_dir: Any, score_thr: float | None, masks: bool, **options: Any
    ) -> tuple[Segmentation, list[Path]]:
        """As `find`, and also return the files that were written."""
        request, reading, writing = _split(options, out_dir, score_thr)
        encoded = self.encode(scan, **reading)
        prompt, used = self._prompt(request, encoded, reading.get("columns"))
        objects = self.model.answer(encoded.scan, prompt)
        least = self.model.score_thr[prompt.kind] if score_thr is None else score_thr
        result, item = self._result(encoded, prompt, objects, least, masks), encoded.item
        inputs = filter(None, [item.source, *used])
        folder = ResultFolder(out_dir, inputs, "found") if out_dir else None
        return result, self.visualize([item], [result], folder, **writing)[0]

    def track(
        self,
        scans: Any,
        out_dir: str | os.PathLike | None = None,
        score_thr: float | None = None,
        masks: bool = False,
        **options: Any,
    ) -> Iterator[tuple[Segmentation, dict]]:
        """Follow objects through two or more scans of a room, one scan at a time.

        Args:
            scans: In the order in which they were made. A folder's go by name, 2 before 10.
            out_dir: Where to write each scan's files, and `changes.json`.
            score_thr: As for `find`.
            masks: As for `find`.
            **options: As for `find`. A request for one object is put to the first scan.

        Yields:
            Each scan's objects with their `track`, and its entry in `changes.json`.
        """
        request, reading, writing = _split(options, out_dir, score_thr)
        inputs = self._in_order(scans)
        sources = (given.item.source if isinstance(given, Encoded) else given for given in inputs)
        files = [source for source in sources if isinstance(source, Path)]
        top = os.path.commonpath([file.resolve().parent for file in files] or [Path()])
        report, earlier, folder = ChangeReport(out_dir), None, None
        for index, given in enumerate(inputs):
            encoded = self.encode(given, **reading)
            if not index:
                prompt, used = self._prompt(request, encoded, reading.get("columns"))
                to_first = np.linalg.inv(encoded.frame)
                follower = Follower(self.model, prompt, score_thr)
                kept = [*files, *used, report.path]
                folder = ResultFolder(out_dir, kept, "tracked") if out_dir else None
            visit, item = Visit(encoded.scan, encoded.frame, earlier), encoded.item
            objects, changes = follower.update(visit)
            name = item.source or f"input {index}"
            if not (index or len(objects) or prompt.kind in ("all", "names")):
                raise InputError(
                    f"{name}: nothing matches the prompt, so there is nothing to follow; "
                    "--score-thr 0 takes the best guess"
                )
            result = self._result(encoded, prompt, objects, 0, masks)
            if visit.placement is None:
                warnings.warn(
                    f"{name}: it could not be aligned with the scans before it, as only "
                    f"{visit.overlap:.0%} fits and {MIN_OVERLAP:.0%} must. Is it another room? "
                    "No changes are reported for it",
                    stacklevel=2,
                )
            else:
                earlier = visit
            entry = report.describe(
                result,
                item.source.resolve().relative_to(top).as_posix() if item.source else None,
                None if visit.placement is None else to_first @ visit.placement @ encoded.frame,
                visit.overlap,
                changes and [_in_file(change, to_first) for change in changes],
            )
            shown = replace(result, changes=report.for_viewer(entry))
            report.add(entry, self.visualize([item], [shown], folder, **writing)[0])
            yield result, entry

    def _in_order(self, scans: Any) -> list:
        def natural(path: Any) -> list:
            return [int(t) if i % 2 else t for i, t in enumerate(re.split(r"(\d+)", str(path)))]

        inputs: list = []
        for given in scans if isinstance(scans, list | tuple | Iterator) else [scans]:
            found = [given] if isinstance(given, Encoded) else self._inputs_to_list(given)
            inputs += sorted(found, key=natural) if len(found) > 1 else found
        if len(inputs) < 2:
            raise InputError("tracking needs two or more scans; for one, use `msta3d find`")
        seen = set()
        for path in (given for given in inputs if isinstance(given, Path)):
            if not path.is_file():
                raise InputError(f"{path}: no such file")
            if path.resolve() in seen:
                raise InputError(f"{path}: it is given twice")
            seen.add(path.resolve())
        return inputs

    def _prompt(
        self, request: Request, encoded: Encoded, columns: Any
    ) -> tuple[Prompt, list[Path]]:
        """Return the prompt, and the files that it was read from."""
        if request.like is None:
            return request.prompt(encoded), []
        other, mask, *named = request.like
        used: list[Path] = []
        if not isinstance(other, Encoded):
            scan = next(iter(named), None)
            used, frame, mask = read_example(other, mask, scan, encoded.item.source, columns)
            other = self.encode(used[0], columns=columns, **frame)
        return replace(marked(other, mask, "like"), reference=other.scan), used

    def _result(
        self, encoded: Encoded, prompt: Prompt, objects: InstanceData, least: float, masks: bool
    ) -> Segmentation:
        """Carry objects back to the file's own points."""
        item, classes = encoded.item, prompt.texts if prompt.kind == "names" else self.classes
        result, kept = resolved(objects, classes, item.scan.xyz, item.superpoints, least, masks)
        return replace(
            result, track=kept.tracks.numpy() if "tracks" in kept else None, **item.frame
        )


def _split(options: dict, out_dir: Any, score_thr: float | None) -> tuple[Request, dict, dict]:
    """Check the options, and sort them into the request and those of reading and writing."""
    reading, writing = (
        {k: options.pop(k) for k in keys if k in options} for keys in (_READING, _WRITING)
    )
    if any(writing.values()) and not out_dir:
        raise InputError("objects, png and las ask for files, so give out_dir too")
    if score_thr is not None and not 0 <= score_thr <= 1:
        raise InputError(f"--score-thr {score_thr}: give a score from 0 to 1")
    return Request(**options), reading, writing


def _in_file(change: dict, to_first: np.ndarray) -> dict:
    """Put a change's places in the frame of the first scan's file, and add how far it went."""
    places = {key: change[key] for key in ("before", "after") if key in change}
    moved = {key: move(place, to_first).round(6).tolist() for key, place in places.items()}
    if len(places) == 2:
        moved["metres"] = round(float(np.linalg.norm(places["after"] - places["before"])), 3)
    return change | moved
