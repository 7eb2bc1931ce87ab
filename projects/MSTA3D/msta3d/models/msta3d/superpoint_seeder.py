import math

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from msta3d.kernels.transfer import to_device, to_host
from msta3d.models.msta3d.layers import mlp
from msta3d.ops.selection import weighted_farthest_points
from msta3d.structures.decoder_io import Padded, Seeds
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class SuperpointSeeder(nn.Module):
    """Starts queries from fine superpoints, as many as the scene's size calls for.

    Each superpoint predicts its class and its object's centre. The seeds are likely objects whose
    predicted centres lie far apart, so a small object gets a query as surely as a large one.

    Args:
        in_channels: The width of the pooled features, which the decoder fills in.
        embed_dims: The width of the queries, which the decoder fills in.
        num_classes: K, which the decoder fills in.
        ratio: Queries per fine superpoint.
        min_queries: The fewest queries, if the scene has as many superpoints.
        max_queries: The most queries.
        with_heads: Off, nothing is predicted, and the seeds spread evenly over the scene.
        max_train_queries: The most in training, if fewer. Each costs time, and few teach enough.
    """

    def __init__(
        self,
        in_channels: int,
        embed_dims: int,
        num_classes: int,
        ratio: float = 0.2,
        min_queries: int = 32,
        max_queries: int = 1024,
        with_heads: bool = True,
        max_train_queries: int | None = None,
    ) -> None:
        super().__init__()
        self.ratio, self.min_queries, self.max_queries = ratio, min_queries, max_queries
        self.max_train_queries = min(max_train_queries or max_queries, max_queries)
        self.embed = mlp(in_channels, embed_dims, embed_dims)
        self.cls_head = mlp(in_channels, embed_dims, num_classes + 1) if with_heads else None
        self.center_head = mlp(in_channels, embed_dims, 3) if with_heads else None

    def forward(self, fine: Padded, also: Tensor | None = None) -> tuple[Tensor, Seeds]:
        """Return the queries (B, Q, D) and their seeds, from the fine superpoints (B, S, C).

        The superpoints in `also`, (B, K), start the first K queries, whatever else is chosen.
        """
        assert fine.xyz is not None
        centers, logits, weights = fine.xyz, None, torch.ones_like(fine.xyz[..., 0])
        if self.cls_head and self.center_head:
            centers, logits = fine.xyz + self.center_head(fine.values), self.cls_head(fine.values)
            weights = 1 - logits.detach().float().softmax(-1)[..., -1]
        rows = [
            weighted_farthest_points(xyz[:size], weight[:size], self._count(size))
            for xyz, weight, size in zip(*to_host([centers, weights]), fine.sizes, strict=True)
        ]
        if also is not None:
            rows = [torch.cat(pair) for pair in zip(also.cpu(), rows, strict=True)]
        chosen, counts = pad_sequence(rows, batch_first=True), [len(row) for row in rows]
        seeds = Seeds(to_device(chosen, centers.device), counts, centers, logits, chosen)
        return self.embed(seeds.pick(fine.values)), seeds

    def _count(self, size: int) -> int:
        most = self.max_train_queries if self.training else self.max_queries
        return min(max(math.ceil(self.ratio * size), self.min_queries), most, size)
