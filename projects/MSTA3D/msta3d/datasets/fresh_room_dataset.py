from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from mmdet3d.registry import DATA_SAMPLERS, DATASETS
from mmengine.dataset import Compose, DefaultSampler
from torch.utils.data import Dataset

from msta3d.ops.superpoints.segment import compute_superpoints
from msta3d.structures.errors import InputError, some
from msta3d.structures.label_sets import starter_labels
from msta3d.structures.scan import GREY
from msta3d.synthetic.core.furniture import COUNTED_AS, Label
from msta3d.synthetic.varied.room import generate_varied_room

LAG = 32  # New rooms between two visits to one room.
KEPT = 17 * LAG  # Rooms in memory, of about 1.8 MB each: enough for 16 repeats.


@DATASETS.register_module()
class FreshRoomDataset(Dataset):
    """Varied rooms that are generated as training asks for them, and never stored.

    The classes are the starter's. The last, "object", takes every kind that has no class. Walls,
    floors and ceilings have the labels that a `SemanticHead` gives them.
    Read it in order and with at most one worker: each process keeps its own recent rooms. It goes
    on past its length, where a `FreshRoomSampler` takes later epochs.

    Args:
        pipeline: Starts from the arrays `points` (N, 6), `superpoints` and the raw label masks.
        length: The samples in an epoch.
        repeats: How many of them show one room. Generating it costs about as much as a step.
        seed: Datasets with different seeds share no room.
        test_mode: Whether samples carry what the metrics need.
        classes: In place of the starter's. A kind keeps its name if they have it in any case.
    """

    def __init__(
        self,
        pipeline: Sequence[dict],
        length: int,
        repeats: int = 1,
        seed: int = 0,
        test_mode: bool = False,
        classes: Sequence[str] | None = None,
    ) -> None:
        self.pipeline, self.length, self.repeats = Compose(pipeline), length, repeats
        self.seed, self.test_mode = seed, test_mode
        labels = starter_labels()
        self.metainfo = dict(classes=tuple(classes or labels.classes))
        own = {name.casefold(): label for label, name in enumerate(self.metainfo["classes"])}
        if "object" not in own:
            raise InputError(f"generated rooms need a class 'object', and there are {some(own)}")
        void, self.non_object_ids = len(self.metainfo["classes"]), labels.non_object_ids
        self.labels = np.full(max(Label) + 2, own["object"])
        self.labels[list(labels.class_ids)] = [own.get(n, own["object"]) for n in labels.classes]
        self.labels[list(COUNTED_AS)] = self.labels[list(COUNTED_AS.values())]
        for kind in Label:
            self.labels[kind] = own.get(kind.name.lower().replace("_", " "), self.labels[kind])
        self.labels[[Label.UNANNOTATED, -1]] = void
        for further, (name, raw) in enumerate(labels.structure_ids.items(), void + 1):
            self.labels[raw] = own.get(name, further)

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[dict]:
        return map(self.__getitem__, range(self.length))

    def room_number(self, index: int) -> int:
        """Return the room of a sample. Its visits lie far apart, but within what is kept."""
        newest, visit = divmod(index, self.repeats)
        return newest + LAG * (self.repeats - 1 - visit)

    def __getitem__(self, index: int) -> dict:
        number = self.room_number(index)
        points, superpoints, semantic, instance = _room(self.seed, number)
        masks = dict(pts_semantic_mask=semantic.astype(int), pts_instance_mask=instance.astype(int))
        results = dict(
            masks,
            points=points.copy(),
            superpoints=superpoints.astype(np.int64),
            seg_label_mapping=self.labels,
            non_object_ids=self.non_object_ids,
            lidar_path=f"room_{self.seed}_{number}",
            sample_idx=index,
        )
        if self.test_mode:
            results["eval_ann_info"] = masks
        return self.pipeline(results)


@DATA_SAMPLERS.register_module()
class FreshRoomSampler(DefaultSampler):
    """Gives each epoch the next samples of a `FreshRoomDataset`, so that a run resumes at once.

    A loop that counts steps would first generate all the rooms that it has already seen.
    """

    def __iter__(self) -> Iterator[int]:
        return (self.epoch * len(self.dataset) + index for index in super().__iter__())


@lru_cache(KEPT)
def _room(seed: int, number: int) -> tuple[np.ndarray, ...]:
    """Return points (N, 6), superpoints (N, 2), and kinds and instance ids (N,), compactly."""
    scan = generate_varied_room([seed, 3, number])  # `msta3d generate` has 0 to 2 in the middle.
    rgb = np.full(scan.xyz.shape, GREY) if scan.rgb is None else scan.rgb
    return (
        np.c_[scan.xyz, rgb].astype(np.float32),
        compute_superpoints(scan.xyz, scan.rgb).astype(np.int32),
        *(scan.fields[name].astype(np.int16) for name in ("kind", "instance")),
    )
