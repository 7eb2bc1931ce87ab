from collections.abc import Callable, Iterable, Iterator

import torch
from mmdet3d.structures import Det3DDataSample
from torch import Tensor

from msta3d.fileio.tensor_cache import cached_rows
from msta3d.models.digest import digest
from msta3d.structures.decoder_io import Padded

SCALES = ("fine", "coarse")


class FeatureCache:
    """Keeps each scene's pooled features in a file that is named by the network and the input.

    Args:
        folder: Where the files lie.
        settings: The network's config, as text.
        weights: Its weights.
    """

    def __init__(self, folder: str, settings: str, weights: Iterable[Tensor]) -> None:
        self.folder, self.network = folder, settings.encode() + digest(weights)

    def __call__(
        self, extract: Callable, points: list[Tensor], samples: list[Det3DDataSample]
    ) -> dict[str, Padded]:
        """Return `extract(points, samples)`. It is called for each new scene, alone."""

        def compute(indices: list[int]) -> Iterator[Tensor]:
            for index in indices:
                pooled = extract([points[index]], [samples[index]])
                rows = [torch.cat([pooled[s].xyz, pooled[s].values], 2) for s in SCALES]
                yield torch.cat(rows, 1)

        keys = [self._key(*scene) for scene in zip(points, samples, strict=True)]
        parts = [
            rows[0].to(points[0].device).split([sample.num_superpoints[s] for s in SCALES])
            for rows, sample in zip(cached_rows(self.folder, keys, compute), samples, strict=True)
        ]
        return {
            scale: Padded.pad([rows[:, 3:] for rows in scenes], [rows[:, :3] for rows in scenes])
            for scale, scenes in zip(SCALES, zip(*parts, strict=True), strict=True)
        }

    def _key(self, points: Tensor, sample: Det3DDataSample) -> bytes:
        ids = (sample.superpoints[scale].int() for scale in SCALES)
        return self.network + digest([points, *ids, sample.get("grid_xyz", points[:0])])
