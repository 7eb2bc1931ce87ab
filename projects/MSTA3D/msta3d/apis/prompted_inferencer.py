"""Finding objects by prompt, and tracking them, from Python."""

import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config

from msta3d.apis.clicking import Clicker, Picked, click_head_for
from msta3d.apis.earlier_results import open_result
from msta3d.apis.inferencer import MSTA3DInferencer, OutDir, check_score, result_folder
from msta3d.apis.object_namer import ObjectNamer
from msta3d.apis.requests import Encoded, Request, checked_mask, marked
from msta3d.apis.scans import list_inputs, open_scan
from msta3d.export.change_report import describe_scan, viewer_changes, write_report
from msta3d.export.export import Export
from msta3d.export.formats import OPTIONAL
from msta3d.export.result_folder import ResultFolder, run_in
from msta3d.fileio.ownership import owner_of
from msta3d.fileio.readers.arrays import scan_from_memory
from msta3d.fileio.result_scans import scan_of
from msta3d.geometry.conditioning import Conditioned
from msta3d.geometry.levelling import levelled
from msta3d.models.prompted.prompt_head import PromptHead
from msta3d.ops.annotations import mask_prompt
from msta3d.ops.objects import Shell
from msta3d.structures.errors import InputError
from msta3d.structures.naming import Naming
from msta3d.structures.prompts import Prompt
from msta3d.structures.segmentation import Segmentation
from msta3d.tracking.follower import Follower
from msta3d.tracking.visit import Visit

SHIPPED = "prompted"


class PromptedInferencer(MSTA3DInferencer):
    """An `MSTA3DInferencer` that also finds objects by prompt and follows them across scans.

    Args:
        model: As for `MSTA3DInferencer`.
        weights: A checkpoint of a model with a `PromptHead`; by default the shipped one.
        device: By default a CUDA device if there is one.
        show_progress: Whether to show progress bars.
    """

    def __init__(
        self,
        model: str | os.PathLike | Config | dict | None = None,
        weights: str | os.PathLike | None = None,
        device: str | None = None,
        show_progress: bool = False,
    ) -> None:
        weights = SHIPPED if weights is None and model is None else weights
        super().__init__(model, weights, device, show_progress)
        heads = getattr(self.model, "heads", {}).values()
        if not (found := [head for head in heads if isinstance(head, PromptHead)]):
            raise InputError(
                f"{weights}: this checkpoint has no prompt heads; leave it out to use the shipped "
                "ones, or train some from it with finetune_from"
            )
        self.head, self.click_head = found[0], click_head_for(self.model)

    @torch.no_grad()
    def encode(self, scan: Any, **reading: Any) -> Encoded:
        """Read one scan, as `__call__` takes them, and run the backbone on it.

        `reading` holds the options of `preprocess`: `columns`, `unit` and `up`.
        """
        if isinstance(scan, Encoded):
            return scan
        if len(inputs := list_inputs(scan)) != 1:
            raise InputError(f"give one scan to search, not {len(inputs)}")
        (item,) = self.preprocess(inputs, **reading)
        batch = self.model.data_preprocessor(self.collate_fn([item.packed]), False)
        (points,), (sample,) = batch["inputs"]["points"], batch["data_samples"]
        look = partial(self._look, item.points)
        encoded = replace(self.head.encode(points, sample), classes=self.classes, look=look)
        if shell := item.shell(self.head.semantic_probs(encoded), self.classes):
            structure = np.append(shell.structure, -1)[item.superpoints[:, 0]]
            if again := levelled(item.points, structure):
                return self.encode(again)
        clicker = Clicker(self.click_head, item, encoded) if self.click_head else None
        return Encoded(item, encoded, shell, clicker)

    @cached_property
    def namer(self) -> ObjectNamer:
        """What pictures objects for names that their shapes cannot tell. Built on first use."""
        device = str(next(self.model.parameters()).device)
        return ObjectNamer(device=device, show_progress=self.show_progress)

    def _look(self, points: Conditioned, instance: np.ndarray, known: Naming) -> tuple[Naming, Any]:
        return self.namer.picture(points, instance, known), self.namer.encoder

    def find(
        self,
        scan: Any,
        out_dir: OutDir = None,
        score_thr: float | None = None,
        masks: bool = False,
        **options: Any,
    ) -> Segmentation:
        """Return the objects that match a prompt: any number for names, and else one or none.

        Each `click` gets an object. With `add` or `remove`, the one object honours them all.

        Args:
            scan: What `encode` takes or returns.
            out_dir: Where to write the files that `msta3d segment` writes.
            score_thr: In place of the model's threshold for that kind of prompt.
            masks: Whether to keep the overlapping masks too.
            **options: The fields of a `Request`; the options of `encode`; and further outputs, such
                as `png=True`.
        """
        request, reading, outputs = self._split(options, score_thr)
        folder = result_folder(out_dir, outputs, "found")
        encoded = self.encode(scan, **reading)
        item, shell, columns = encoded.item, encoded.shell, reading.get("columns")
        if found := self._clicked(request, encoded, columns, folder):
            assert encoded.clicker
            objects, parents = encoded.clicker.objects(found)
            shell = shell and Shell(*(values[parents] for values in shell))
            least, classes = 0.0, self.classes
        else:
            prompt = self._prompt(request, encoded, columns, folder)
            objects = self.head.answer(encoded.scan, prompt)
            least, classes = self.head.score_thr[prompt.kind], self._classes(prompt)
        least = least if score_thr is None else score_thr
        result = encoded.measured(item.result(objects, classes, least, masks, shell))
        with run_in(folder):
            self.visualize([item], [result], folder, **outputs)
        return result

    def track(
        self,
        scans: Any,
        out_dir: OutDir = None,
        score_thr: float | None = None,
        masks: bool = False,
        **options: Any,
    ) -> Iterator[tuple[Segmentation, dict]]:
        """Follow objects through two or more scans of a room, one scan at a time.

        Args:
            scans: In the order in which they were made. A folder's go by name, 2 before 10.
            out_dir: Where to write each scan's files and, when the loop ends, `changes.json` and
                the inventory.
            score_thr: As for `find`.
            masks: As for `find`.
            **options: As for `find`. A request for one object is put to the first scan.

        Yields:
            Each scan's objects with their `track`, and its entry in `changes.json`.
        """
        request, reading, outputs = self._split(options, score_thr)
        if len(request.click) > 1:
            raise InputError(
                "one --click picks the object to follow; without any, all are followed"
            )
        folder, inputs = result_folder(out_dir, outputs, "tracked"), _in_order(scans)
        steps = self._follow(inputs, request, reading, folder, score_thr, masks)
        if not folder:
            yield from ((result, entry) for _, result, entry, _ in steps)
            return
        # A report names its scans' results, so a run on other scans must replace none of them.
        sources = [_identity(given, reading.get("columns")) for given in inputs]
        folder.spare(source for source in sources if isinstance(source, Path))
        entries: list[dict] = []
        try:
            with folder.run(*sources) as inventory:
                for points, result, entry, changes in steps:
                    export = Export(points.scan, result, points.source, outputs, changes)
                    entry["result"] = folder.write(export, made_from=sources)[0].name
                    entries.append(entry)
                    inventory.whole = len(entries) == len(inputs)  # The caller may stop early.
                    yield result, entry
        finally:
            if entries:
                write_report(folder, owner_of(*sources), entries, len(entries) == len(inputs))

    def _follow(
        self,
        inputs: list,
        request: Request,
        reading: dict,
        folder: ResultFolder | None,
        score_thr: float | None,
        masks: bool,
    ) -> Iterator[tuple[Conditioned, Segmentation, dict, dict]]:
        """Yield each scan, its tracked objects, its entry in the report, and that for its page."""
        files = [file for file in map(_source, inputs) if file]
        top, earlier = os.path.commonpath([f.resolve().parent for f in files] or [Path()]), None
        for index, given in enumerate(inputs):
            encoded = self.encode(given, **reading)
            item, source = encoded.item, encoded.item.points.source
            if not index:
                if found := self._clicked(request, encoded, reading.get("columns"), folder):
                    marks = torch.from_numpy(found[0].mask).to(encoded.scan.xyz.device)[None]
                    prompt = mask_prompt(encoded.scan.xyz, encoded.scan.superpoints, marks)
                else:
                    prompt = self._prompt(request, encoded, reading.get("columns"), folder)
                follower, first = Follower(self.head, prompt, score_thr), item.frame
            visit, name = (
                Visit(self.head, encoded.scan, item.frame, earlier),
                source or f"input {index}",
            )
            objects, changes = follower.update(visit)
            if not (index or len(objects) or prompt.many):
                raise InputError(
                    f"{name}: nothing matches the prompt, so there is nothing to follow; "
                    "--score-thr 0 takes the best guess"
                )
            if visit.placement is None:
                warnings.warn(
                    f"{name}: it could not be aligned with the scans before it, as only "
                    f"{visit.overlap:.0%} fits. Is it another room? "
                    "No changes are reported for it",
                    stacklevel=1,
                )
            else:
                earlier = visit
            result = item.result(objects, self._classes(prompt), 0, masks, encoded.shell)
            path = source.resolve().relative_to(top).as_posix() if source else None
            placed = None if visit.placement is None else visit.placement @ item.frame.matrix
            entry = describe_scan(result, path, first, placed, visit.overlap, changes)
            back = np.eye(4) if placed is None else np.linalg.inv(placed)
            shown = viewer_changes(entry, changes, visit.distances(), back, not index)
            yield item.points, item.measured(result), entry, shown

    def _split(self, options: dict, score_thr: float | None) -> tuple[Request, dict, dict]:
        """Check the options, and sort them into the request and those of reading and writing."""
        check_score(score_thr)
        reading = {k: options.pop(k) for k in self.preprocess_kwargs & options.keys()}
        outputs = {k: options.pop(k) for k in OPTIONAL if k in options}
        return Request(**options), reading, outputs

    def _clicked(
        self, request: Request, encoded: Encoded, columns: Any, folder: ResultFolder | None
    ) -> list[Picked]:
        """Return the objects that the `ClickHead` finds, or none if the request is not for it."""
        if not (clicker := encoded.clicker) and (request.corrects or len(request.click) > 1):
            raise InputError(
                "this model takes a single click; more need a network like the starter's"
            )
        if not clicker or not (request.corrects or len(request.click)):
            return []
        clicks = request.clicks(encoded)
        if not request.corrects:
            return clicker.pick_each(clicks.rows)
        if request.mask is not None:
            mask = checked_mask(encoded, request.mask).astype(np.int8)
            clicks = replace(clicks, start=encoded.item.points.from_file(mask) > 0)
        elif not len(request.click):
            prompt = self._prompt(request, encoded, columns, folder)
            start = self.head.answer(encoded.scan, prompt).masks.dense().any(0)
            clicks = replace(clicks, start=start.cpu().numpy())
        return [clicker.pick(clicks)]

    def _prompt(
        self, request: Request, encoded: Encoded, columns: Any, folder: ResultFolder | None
    ) -> Prompt:
        if request.like is None:
            return request.prompt(encoded)
        other, mask, *named = request.like
        if not isinstance(other, Encoded):
            path, result = open_result(other)
            if not isinstance(mask, int | np.integer) or mask not in result.object_ids:
                raise InputError(f"{path}: it has no object with the id {mask}")
            advice, beside = "name it with --like-scan", encoded.item.points.source
            near = [beside.parent] if beside else []
            file, scan = scan_of(path, result, columns, advice, near, *named)
            if folder:
                folder.spare([path, file])
            frame = result.frame.options(scan) if result.frame else {}
            other = self.encode(open_scan(scan, str(file), **frame))
            mask = result[result.object_ids == mask].instance == 0
        return replace(marked(other, mask, "like"), reference=other.scan)

    def _classes(self, prompt: Prompt) -> tuple[str, ...]:
        return prompt.texts if prompt.kind == "names" else self.classes


def _in_order(scans: Any) -> list:
    def natural(path: Any) -> list:
        return [int(t) if i % 2 else t for i, t in enumerate(re.split(r"(\d+)", str(path)))]

    inputs: list = []
    for given in scans if isinstance(scans, list | tuple | Iterator) else [scans]:
        found = list_inputs(given)
        inputs += sorted(found, key=natural) if len(found) > 1 else found
    if len(inputs) < 2:
        raise InputError("tracking needs two or more scans; for one, use `msta3d find`")
    seen = set()
    for path in (given for given in inputs if isinstance(given, Path)):
        if not path.exists():
            raise InputError(f"{path}: no such file")
        if path.resolve() in seen:
            raise InputError(f"{path}: it is given twice")
        seen.add(path.resolve())
    return inputs


def _source(given: Any) -> Path | None:
    if isinstance(given, Encoded):
        return given.item.points.source
    return given if isinstance(given, Path) else None


def _identity(given: Any, columns: Any) -> Path | bytes:
    """Return what tells an input from others: its file, or else its points."""
    scan = given.item.points.scan if isinstance(given, Encoded) else given
    return _source(given) or scan_from_memory(scan, columns).fingerprint()
