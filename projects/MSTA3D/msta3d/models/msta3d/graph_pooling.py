from itertools import accumulate

import numpy as np
import pandas as pd
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from torch import Tensor, nn

from msta3d.kernels.linear import Linear
from msta3d.kernels.pooling import mean_rows, sum_rows, take_rows
from msta3d.kernels.transfer import to_device, to_host
from msta3d.models.msta3d.layers import mlp
from msta3d.ops.superpoints.adjacency import EDGE_VALUES, NODE_VALUES, superpoint_graph
from msta3d.structures.decoder_io import Borders
from msta3d.structures.trust import trusted

GATES = 8
LOSS = dict(type="mmdet.CrossEntropyLoss", use_sigmoid=True, loss_weight=2.0)


class GatedGraphLayer(nn.Module):
    """Each superpoint averages the neighbours that its edges let through, and both are updated."""

    def __init__(self, channels: int, edge_channels: int) -> None:
        super().__init__()
        self.norm, self.edge_norm = nn.LayerNorm(channels), nn.LayerNorm(edge_channels)
        self.own = Linear(channels, edge_channels)
        self.other = Linear(channels, edge_channels + channels, bias=False)
        self.edge_in = Linear(edge_channels, edge_channels, bias=False)
        self.edge_out = Linear(edge_channels, edge_channels + GATES)
        self.out = Linear(channels + edge_channels, channels)
        self.ffn = nn.Sequential(nn.LayerNorm(channels), *mlp(channels, 2 * channels, channels))

    def forward(
        self, x: Tensor, edges: Tensor, pairs: Tensor, damping: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Update nodes (S, C) and edges (E, D) between `pairs` (2, E). `damping` is (S, 1)."""
        (own, other), normed, width = pairs, self.norm(x), edges.shape[1]
        keys, values = take_rows(self.other(normed), other).split([width, x.shape[1]], 1)
        met = take_rows(self.own(normed), own) + keys + self.edge_in(self.edge_norm(edges))
        met = met.relu()
        change, gates = self.edge_out(met).split([width, GATES], 1)
        gates = gates.sigmoid()
        passed = (values.unflatten(1, (GATES, -1)) * gates[..., None]).flatten(1)
        passed, opened, met = (sum_rows(rows, own, len(x)) for rows in (passed, gates, met))
        passed = passed.unflatten(1, (GATES, -1)) / (opened[..., None] + 0.3)
        x = x + self.out(torch.cat([passed.flatten(1), met * damping], 1))
        return x + self.ffn(x), edges + change


@MODELS.register_module()
@trusted("loss_border")
class GraphPooling(nn.Module):
    """Pools to the fine superpoints, and then lets those that touch compare themselves.

    Voxels blur what parts a door from its wall, or a book from its shelf: a change of colour, a
    crease or a small step. `superpoint_graph` measures these along each border, on the host. The
    points need their colour from -1 to 1 and then their height, as `AddHeightAndSlope` adds it.

    Args:
        in_channels: The width of the point features, which the model fills in.
        channels: The width of the output, a multiple of 8.
        edge_channels: The width of a border's features.
        num_layers: How many neighbours away a superpoint is heard.
        pooling: What pools the point features first. By default their mean.
        loss_border: A sigmoid loss on whether two superpoints that touch lie on one thing.
    """

    def __init__(
        self,
        in_channels: int,
        channels: int = 96,
        edge_channels: int = 48,
        num_layers: int = 4,
        pooling: dict | None = None,
        loss_border: dict | None = None,
    ) -> None:
        super().__init__()
        if channels % GATES:
            raise ValueError(f"channels={channels} is no multiple of {GATES}")
        self.out_channels = channels
        self.points = MODELS.build(
            pooling or dict(type="SuperpointPooling"), default_args=dict(in_channels=in_channels)
        )
        self.project = Linear(self.points.out_channels, channels)
        self.nodes = mlp(NODE_VALUES + 3, channels, channels)
        self.edges = mlp(EDGE_VALUES, edge_channels, edge_channels)
        self.layers = nn.ModuleList(
            GatedGraphLayer(channels, edge_channels) for _ in range(num_layers)
        )
        self.norm, self.same = nn.LayerNorm(channels), mlp(edge_channels, edge_channels, 1)
        self.criterion = MODELS.build(loss_border or LOSS)

    def pool_scales(
        self, feats: Tensor, points: Tensor, ids: dict[str, Tensor], sizes: dict[str, list[int]]
    ) -> tuple[dict[str, Tensor], Borders | None]:
        """Return the "fine" and "coarse" features, each (S, channels), and what `loss` needs.

        Args:
            feats: The scenes' packed point features, (N, C).
            points: Those points, (N, 7) or wider.
            ids: For each scale, their superpoints, (N,), numbered through all scenes.
            sizes: For each scale, the number of superpoints in each scene.
        """
        if points.shape[1] < 7:
            raise ValueError("GraphPooling needs colours, and AddHeightAndSlope in the pipeline")
        size, coarse_size = sum(sizes["fine"]), sum(sizes["coarse"])
        # On a GPU the host waits here for the backbone. What it sends back does not wait.
        values, *numbers = to_host([points[:, :6], ids["fine"], ids["coarse"]])
        fine, coarse = (scale.long().numpy() for scale in numbers)
        overlaps = np.array(np.divmod(pd.unique(fine * coarse_size + coarse), coarse_size))
        nodes, pairs, edges, (parts, wholes) = (
            to_device(torch.from_numpy(array), feats.device)
            for array in (*_joined_graphs(values.numpy(), fine, sizes["fine"]), overlaps)
        )
        height = mean_rows(points[:, 6:7].contiguous(), ids["fine"], size)
        heights = height - 1, (5 * height).tanh(), (3 * (height - 0.8)).tanh()
        x = self.nodes(torch.cat([nodes, *heights], 1))
        x, edges = x + self.project(self.points(feats, ids["fine"], size)), self.edges(edges)
        damping = (1 + sum_rows(nodes.new_ones(len(edges), 1), pairs[0], size)) ** -0.75
        for layer in self.layers:
            x, edges = layer(x, edges, pairs, damping)
        x, half = self.norm(x), len(edges) // 2
        pooled = dict(fine=x, coarse=mean_rows(take_rows(x, parts), wholes, coarse_size))
        if not self.training:
            return pooled, None
        return pooled, Borders(pairs[:, :half], self.same(edges).view(2, half).sum(0))

    def loss(self, borders: Borders, samples: list[Det3DDataSample], void: int) -> Tensor:
        """Return the loss on whether each pair lies on one object, or on none and has one label.

        Two superpoints with the label `void` may lie on anything, and do not count. Nor does an
        unchecked one, unless the other is on an object.
        """
        owners, unchecked = [], []
        for sample in samples:
            masks = sample.gt_instances_3d.superpoint_masks
            numbers = (masks * torch.arange(1, len(masks) + 1, device=masks.device)[:, None]).sum(0)
            owners.append(numbers.where(numbers > 0, -sample.superpoint_labels))
            given = sample.gt_instances_3d.get("unchecked")
            unchecked.append(numbers < 0 if given is None else to_device(given, numbers.device))
        first, second = torch.cat(owners)[borders.pairs]
        same, known = (first == second).float(), ((first != -void) | (second != -void)).float()
        known *= (first > 0) | (second > 0) | ~torch.cat(unchecked)[borders.pairs].any(0)
        count = known.sum().clamp(min=1)
        return self.criterion(borders.logits.float(), same, known, avg_factor=count)


def _joined_graphs(
    points: np.ndarray, ids: np.ndarray, sizes: list[int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the nodes (S, V), pairs (2, E) and edges (E, W) of packed scenes, as one graph.

    The second half of the pairs mirrors the first.
    """
    starts = list(accumulate(sizes, initial=0))
    rows, graphs = np.searchsorted(np.maximum.accumulate(ids), starts), []
    for scene, size in enumerate(sizes):
        own, start = slice(rows[scene], rows[scene + 1]), starts[scene]
        graph = superpoint_graph(points[own], ids[own] - start, size)
        graphs.append(graph._replace(pairs=graph.pairs + start))
    nodes, pairs, edges = (np.concatenate(parts, -2) for parts in zip(*graphs, strict=True))
    return nodes, pairs.reshape(-1, 2).T.copy(), edges.reshape(-1, EDGE_VALUES)
