from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class SuperpointMasks:
    """Instance masks kept on superpoints, which expand to points on request. They may overlap.

    Attributes:
        members: Whether each superpoint belongs to each instance, (I, S) bool.
        superpoints: Each point's superpoint, (N,) int64 in [0, S).
    """

    members: Tensor
    superpoints: Tensor

    @classmethod
    def from_dense(cls, masks: Tensor) -> "SuperpointMasks":
        """Wrap point masks, (I, N) bool, with every point as a superpoint of its own."""
        return cls(masks, torch.arange(masks.shape[1], device=masks.device))

    @classmethod
    def cat(cls, parts: list["SuperpointMasks"]) -> "SuperpointMasks":
        """Join masks of one scene. `InstanceData` needs this to select by a tensor."""
        return cls(torch.cat([part.members for part in parts]), parts[0].superpoints)

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, index: Any) -> "SuperpointMasks":
        """Select instances by slice, indices or a boolean mask."""
        return SuperpointMasks(torch.atleast_2d(self.members[index]), self.superpoints)

    def to(self, *args: Any, **kwargs: Any) -> "SuperpointMasks":
        """Move to a device, as `InstanceData.to` does with its fields."""
        return SuperpointMasks(
            self.members.to(*args, **kwargs), self.superpoints.to(*args, **kwargs)
        )

    def dense(self) -> Tensor:
        """Return the masks over the points in input order, (I, N) bool."""
        return self.members[:, self.superpoints]

    def flatten(self, scores: Tensor) -> Tensor:
        """Give each point to the mask with the highest score that covers it.

        Args:
            scores: One per instance, (I,). Of equal scores, the first wins.

        Returns:
            Each point's instance, (N,) int64; -1 where no mask covers it.
        """
        if not len(self):
            return torch.full_like(self.superpoints, -1)
        best = torch.where(self.members, scores[:, None], -torch.inf).argmax(0)
        return torch.where(self.members.any(0), best, -1)[self.superpoints]
