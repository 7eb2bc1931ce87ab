from typing import Any

import numpy as np
import torch
from mmdet3d.registry import MODELS
from mmdet3d.structures import Det3DDataSample
from torch import Tensor, nn

from msta3d.kernels.pooling import sum_rows
from msta3d.models.clicks.canvas import EDGE_VALUES, NODE_VALUES, PAIR_VALUES, Canvas, Region
from msta3d.models.clicks.simulation import User
from msta3d.models.msta3d import Head
from msta3d.models.msta3d.graph_pooling import GatedGraphLayer
from msta3d.models.msta3d.layers import mlp
from msta3d.models.msta3d.semantic_head import semantic_probs
from msta3d.ops.clicks import Clicks
from msta3d.structures.decoder_io import Padded
from msta3d.structures.label_sets import STRUCTURE
from msta3d.structures.trust import trusted

LEAST_POINTS = 80  # Of an object to train on.


class ClickNet(nn.Module):
    """Each piece hears its most telling clicks of either kind, and then its neighbours."""

    def __init__(self, channels: int, edge_channels: int, num_layers: int) -> None:
        super().__init__()
        self.pairs = mlp(PAIR_VALUES, channels, channels // 2)
        self.nodes = mlp(NODE_VALUES + channels, 2 * channels, channels)
        self.edges = mlp(EDGE_VALUES, edge_channels, edge_channels)
        self.layers = nn.ModuleList(
            GatedGraphLayer(channels, edge_channels) for _ in range(num_layers)
        )
        self.out = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 1))

    def forward(self, regions: list[Region]) -> tuple[Tensor, ...]:
        """Return the logits of each region's pieces, (R,)."""
        device, sizes = next(self.parameters()).device, [len(region.pieces) for region in regions]

        def joined(arrays: list[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.concatenate(arrays, dtype=np.float32)).to(device)

        heard = []
        for region in regions:
            pairs = joined([region.pairs])
            told, adds = self.pairs(pairs).relu(), pairs[..., -1:] > 0
            heard.append(torch.cat([told * adds, told * ~adds], 2).amax(1))
        nodes = joined([region.nodes for region in regions])
        x = self.nodes(torch.cat([nodes, torch.cat(heard)], 1))
        edges = self.edges(joined([region.edges for region in regions]))
        firsts = np.cumsum([0, *sizes[:-1]])
        ends = [region.ends + first for region, first in zip(regions, firsts, strict=True)]
        pairs = torch.from_numpy(np.hstack(ends)).to(device)
        damping = (1 + sum_rows(x.new_ones(len(edges), 1), pairs[0], len(x))) ** -0.75
        for layer in self.layers:
            x, edges = layer(x, edges, pairs, damping)
        # The last value of a node is the vote of the proposals that fit, which is a fair start.
        return (self.out(x)[:, 0] + 4 * nodes[:, -1] - 2).split(sizes)


@MODELS.register_module()
@trusted()
class ClickHead(Head):
    """Turns any number of clicks on and beside an object into its mask.

    It decides on pieces of superpoints, from the decoder's masks that fit the clicks and from the
    borders between the pieces. It needs seeded queries, and points as `GraphPooling` does.

    It learns from simulated users if the samples hold `pts_instance_mask`, and passes no gradient
    to the rest of the model.

    Args:
        model: As for `Head`.
        channels: The width of a piece's features, a multiple of 8.
        edge_channels: The width of a border's.
        num_layers: How many neighbours away a piece is heard.
        users: How many objects of each scene are selected in training.
        rounds: With how many clicks each.
    """

    def __init__(
        self,
        model: Any,
        channels: int = 48,
        edge_channels: int = 16,
        num_layers: int = 4,
        users: int = 6,
        rounds: int = 6,
    ) -> None:
        self.users, self.rounds = users, rounds
        self.net = ClickNet(channels, edge_channels, num_layers)
        super().__init__(model, clicks=self.net)

    @torch.no_grad()
    def canvas(self, points: Tensor, fine: Tensor, pooled: dict[str, Padded]) -> Canvas:
        """Prepare a scene for clicks: its points, (N, 7 + C), superpoints, (N,), and features."""
        feats = pooled["fine"].values[0]
        scene = self.model.decoder(pooled, last_only=True)[-1].scene(0, len(feats))
        if (probs := semantic_probs(self.model, feats)) is None:
            probs = feats.new_zeros(len(feats), len(STRUCTURE))
        structure = probs[:, -len(STRUCTURE) :]
        # Equal logits get the label that the post-processor gives when in doubt.
        labels = self.model.post_processor.name(nn.functional.pad(scene.cls_logits, (0, 0, 0, 1)))
        return Canvas(points, fine, feats, scene, structure, labels.tolist())

    @torch.no_grad()
    def answer(self, canvas: Canvas, clicks: Clicks) -> np.ndarray:
        """Return the object's points, (N,) bool. They honour every click."""
        (logits,) = self.net([region := canvas.region(clicks)])
        return canvas.mask(clicks, region.pieces, (logits > 0).cpu().numpy())

    def loss(
        self, points: list[Tensor], samples: list[Det3DDataSample], pooled: dict[str, Padded]
    ) -> dict[str, Tensor]:
        """Return the mean over all rounds of the cross entropy and of 1 - IoU."""
        terms, rng = [], np.random.default_rng(int(torch.randint(2**62, ())))
        for index, sample in enumerate(samples):
            if "pts_instance_mask" not in sample.get("gt_pts_seg", ()):
                continue
            ids = sample.gt_pts_seg.pts_instance_mask.cpu().numpy()
            objects = np.where(np.isin(ids, sample.gt_instances_3d.ids.cpu()), ids, -1)
            numbers, sizes = np.unique(objects[objects >= 0], return_counts=True)
            scene = {scale: rows.scene(index) for scale, rows in pooled.items()}
            canvas = self.canvas(points[index], sample.superpoints.fine, scene)
            targets = rng.permutation(numbers[sizes >= LEAST_POINTS])[: self.users]
            users = [User(canvas, objects, target, rng) for target in targets]
            for _ in range(self.rounds if users else 0):
                terms += self._round(canvas, users)
        return dict(loss_clicks=torch.stack(terms).mean()) if terms else {}

    def _round(self, canvas: Canvas, users: list[User]) -> list[Tensor]:
        """Return the loss of each user's mask, and let each click once more."""
        regions, terms = [canvas.region(user.clicks, user.weights) for user in users], []
        for user, region, logits in zip(users, regions, self.net(regions), strict=True):
            wanted, sizes = (
                logits.new_tensor(v[region.pieces]) for v in (user.shares, canvas.sizes)
            )
            sizes, found = sizes / user.truth.sum(), logits.sigmoid()
            # By the union's size, or else the fear of small objects would shrink every mask.
            shared = (found * wanted) @ sizes
            union = found @ sizes + 1 - shared
            entropy = nn.functional.binary_cross_entropy_with_logits(
                logits, wanted, sizes / union.detach(), reduction="sum"
            )
            terms.append(entropy / 4 + 2 - 2 * shared / union)
            user.click(canvas.mask(user.clicks, region.pieces, (logits > 0).cpu().numpy()))
        return terms
