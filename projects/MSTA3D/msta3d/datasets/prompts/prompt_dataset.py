import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet3d.registry import DATASETS
from mmengine.dataset import pseudo_collate
from mmengine.logging import print_log
from mmengine.registry import FUNCTIONS
from torch.utils.data import Dataset

from msta3d.datasets.prompts.labelled_scan import LabelledScan
from msta3d.datasets.prompts.scored_tasks import add_tasks
from msta3d.datasets.prompts.training_prompts import draw_prompt
from msta3d.datasets.superpoint_instance_dataset import SuperpointInstanceDataset
from msta3d.fileio.rescans import read_rescans
from msta3d.fileio.sentences import read_sentences
from msta3d.structures.errors import InputError
from msta3d.structures.prompts import KINDS
from msta3d.synthetic.language.wording import NAMES

_MIRRORING = {"RandomLinearMap", "RandomFlip3D"}
_HANDED = re.compile(r"(?i)left|right|clockwise")


@FUNCTIONS.register_module()
def collate_rooms(rooms: Sequence[list[dict]]) -> dict:
    """Make one batch of all the rooms' scans. A room starts where a sample's `visit` is 0."""
    return pseudo_collate(list(chain(*rooms)))


@DATASETS.register_module()
class PromptDataset(Dataset):
    """Rooms of prepared scans. An item is a list of scans, so batch it with `collate_rooms`.

    In training each scan gets one random `prompt`. In testing a room comes whole, with `tasks`.
    Generated rooms bring their sentences and rescans with them.

    Args:
        data_root: The prepared folder.
        sentences: Files of ScanRefer, Nr3D or Sr3D, from `data_root`. A sentence that says left or
            right is not trained on if the pipeline mirrors scans.
        rescans: A file as `read_rescans` takes it, from `data_root`. Other scans are rooms of one.
        tasks: How often training draws each kind of prompt.
        pairs: Whether training takes two scans of a room. A room of one is augmented twice.
        all_objects: For the starter's or ScanNet's classes, whether the last is "object" and takes
            every other kind of object. Prompts then use NYU40's finer names too.
        test_mode: As in mmdet3d.
        **kwargs: As for `SuperpointInstanceDataset`.
    """

    def __init__(
        self,
        data_root: str,
        sentences: str | Sequence[str] = (),
        rescans: str | None = None,
        tasks: dict[str, float] | None = None,
        pairs: bool = False,
        all_objects: bool = False,
        test_mode: bool = False,
        **kwargs: Any,
    ) -> None:
        self.tasks, self.pairs, self.test_mode = dict(tasks or dict(all=1)), pairs, test_mode
        if self.tasks.keys() - set(KINDS) or (self.tasks.get("like") and not pairs):
            raise InputError(
                f"tasks may name {', '.join(KINDS)}, and the last only with pairs=True"
            )
        if all_objects and kwargs.get("label_set", "scannet") not in ("starter", "scannet"):
            raise InputError("all_objects=True goes only with label_set='starter' or 'scannet'")
        kind = _EveryObject if all_objects else SuperpointInstanceDataset
        self.scenes = kind(data_root, test_mode=test_mode, **kwargs)
        self.metainfo, labels = self.scenes.metainfo, self.scenes.labels
        self.names: dict = {
            raw: (name,) for raw, name in zip(labels.class_ids, labels.classes, strict=True)
        }
        if all_objects:
            told_apart = len(self.scenes.seg_label_mapping) - 1
            self.names = {raw: words for raw, words in NAMES.items() if raw < told_apart}
            self.metainfo["classes"] = (*labels.classes[:-1], "object")

        self.infos = [self.scenes.get_data_info(index) for index in range(len(self.scenes))]
        by_name = {Path(info["lidar_path"]).stem: info for info in self.infos}
        for file in [sentences] if isinstance(sentences, str) else sentences:
            path = Path(data_root, file)
            records = [(record["scan"], record) for record in read_sentences(path)]
            for name, record in _present(path, records, by_name):
                by_name[name].setdefault("sentences", []).append(record)
        if rescans:
            path = Path(data_root, rescans)
            for name, record in _present(path, list(read_rescans(path).items()), by_name):
                by_name[name]["rescan"] = record
        if _MIRRORING & {type(step).__name__ for step in self.scenes.pipeline.transforms}:
            for info in self.infos:
                given = info.get("sentences", ())
                info["sentences"] = [s for s in given if not _HANDED.search(s["text"])]

        rooms = defaultdict(list)
        for index, (info, name) in enumerate(zip(self.infos, by_name, strict=True)):
            rescan = info.setdefault("rescan", dict(room=name, visit=0, ids=None))
            rooms[rescan["room"]].append((rescan["visit"], index))
        self.rooms = [[index for _, index in sorted(visits)] for visits in rooms.values()]

    def __len__(self) -> int:
        return len(self.rooms)

    def __getitem__(self, index: int) -> list[dict]:
        rows = self.rooms[index]
        if not self.test_mode:
            count = 1 + self.pairs
            rows = np.random.choice(rows, count, replace=len(rows) < count).tolist()
        scans = [self._load(row, visit) for visit, row in enumerate(rows)]
        if self.test_mode:
            named = zip(self.scenes.labels.class_ids, self.metainfo["classes"], strict=True)
            names = {k: name for k, (raw, name) in enumerate(named) if raw in self.names}
            add_tasks(scans, tuple(self.metainfo["classes"]), names, np.random.default_rng(index))
        else:
            rng = np.random.default_rng(np.random.randint(2**31))
            for scan, other in zip(scans, scans[::-1], strict=True):
                scan.sample.prompt = draw_prompt(rng, self.tasks, self.names, scan, other)
        return [scan.packed for scan in scans]

    def _load(self, row: int, visit: int) -> LabelledScan:
        info = self.infos[row]
        if "pts_instance_mask_path" not in info:
            raise InputError(f"{info['lidar_path']} has no labels, which prompts are made from")
        if "kinds" not in info:  # The raw class of each instance, which the pipeline maps away.
            ids, raw = (
                np.fromfile(info[f"pts_{name}_mask_path"], np.int64)
                for name in ("instance", "semantic")
            )
            ids, first = np.unique(ids, return_index=True)
            info["kinds"] = dict(zip(ids.tolist(), raw[first].tolist(), strict=True))
        scan = LabelledScan(self.scenes.prepare_data(row), info)
        scan.sample.visit, targets = visit, scan.sample.gt_instances_3d
        targets.tracks = torch.from_numpy(scan.lasting(targets.ids.numpy()))
        return scan


class _EveryObject(SuperpointInstanceDataset):
    """Classes of which the last takes all objects of NYU40's other classes."""

    def get_seg_label_mapping(self, metainfo: dict | None = None) -> np.ndarray:
        table, void = super().get_seg_label_mapping(metainfo), len(self.labels.classes)
        table[:-1] = np.where(table[:-1] == void, void - 1, table[:-1])
        table[list(self.labels.non_object_ids)] = void
        return table


def _present(path: Path, records: list[tuple[str, dict]], scans: dict) -> list[tuple[str, dict]]:
    """Return the records whose scans are in the split. Files often cover several splits."""
    kept = [record for record in records if record[0] in scans]
    if not kept:
        raise InputError(f"{path}: it names no scan of this split, such as {next(iter(scans))}")
    message = f"{path}: {len(kept):,} of its {len(records):,} records are on scans of this split"
    print_log(message, "current", logging.INFO)
    return kept
