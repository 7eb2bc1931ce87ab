from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_matrix, vstack
from torch import Tensor

from msta3d.structures.masks import SuperpointMasks


@dataclass(frozen=True, eq=False)
class SparseMasks:
    """`SuperpointMasks` for a whole floor, where a table of objects by superpoints would not fit.

    Attributes:
        table: Whether each superpoint belongs to each instance, (I, S) bool, on the host.
        superpoints: Each point's superpoint, (N,) int64 in [0, S).
    """

    table: csr_matrix
    superpoints: Tensor

    @classmethod
    def of(cls, masks: "SparseMasks | SuperpointMasks") -> "SparseMasks":
        """Return masks of either kind as these, on the host."""
        table = masks.table if isinstance(masks, SparseMasks) else masks.members.cpu().numpy()
        return cls(csr_matrix(table), masks.superpoints.cpu())

    @classmethod
    def cat(cls, parts: list["SparseMasks"]) -> "SparseMasks":
        """Join masks of one scene. `InstanceData` needs this to select by a tensor."""
        return cls(vstack([part.table for part in parts], "csr"), parts[0].superpoints)

    def __len__(self) -> int:
        return self.table.shape[0]

    def __getitem__(self, index: Any) -> "SparseMasks":
        """Select instances by slice, indices or a boolean mask."""
        index = index.cpu().numpy() if isinstance(index, Tensor) else index
        return SparseMasks(self.table[index], self.superpoints)

    def to(self, *args: Any, **kwargs: Any) -> "SparseMasks":
        """Move to a device, as `InstanceData.to` does with its fields."""
        return SparseMasks(self.table, self.superpoints.to(*args, **kwargs))

    @property
    def members(self) -> Tensor:
        """The table in full, (I, S) bool."""
        return torch.from_numpy(self.table.toarray()).to(self.superpoints.device)

    def dense(self) -> Tensor:
        """Return the masks over the points in input order, (I, N) bool."""
        return self.members[:, self.superpoints]

    def flatten(self, scores: Tensor) -> Tensor:
        """As `SuperpointMasks.flatten`."""
        order = scores.cpu().argsort(descending=True, stable=True).numpy()
        pairs, best = self.table[order].tocoo(), np.full(self.table.shape[1], len(self))
        np.minimum.at(best, pairs.col, pairs.row)
        return self.superpoints.new_tensor(np.append(order, -1)[best])[self.superpoints]
