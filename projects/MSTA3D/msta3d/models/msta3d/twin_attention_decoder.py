from collections.abc import Collection, Sequence
from typing import Any

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.kernels.linear import row_products
from msta3d.kernels.precision import sixteen_bits
from msta3d.models.checkpointing import call_module
from msta3d.models.msta3d.layers import CosineClassifier, hold_constant, mlp
from msta3d.models.strict_module import StrictModule
from msta3d.ops.distances import pairwise_distances
from msta3d.structures.class_weights import Adaptable, carry_rows
from msta3d.structures.decoder_io import DecoderOutput, Padded, Positions, Seeds
from msta3d.structures.trust import trusted

_BOX_REGULARIZER = dict(type="BoxRegularizer")
_TWIN_LAYER = dict(type="TwinAttentionLayer")


@MODELS.register_module()
@trusted()
class TwinAttentionDecoder(StrictModule, Adaptable):
    """Learned queries that attend to two superpoint scales and predict one object each.

    The defaults are the released code's. The paper's text differs from it in `cross_attn_norm`,
    `mask_coarse_attention` and `talking_heads`.

    Args:
        in_channels: The width of the pooled features, which the model fills in.
        num_classes: K, without "no object".
        num_queries: Q, for learned queries. With 0 and no seeder, the caller brings them.
        seeder: What starts the queries from the scene instead, or None.
        embed_dims: D.
        num_layers: Twin-attention layers.
        num_heads: Attention heads.
        ffn_dims: The hidden width of the feed-forward nets.
        scales: The scales that the queries attend to. Masks always lie on the fine one.
        regularizer: What turns queries and boxes into mask logits. None takes the plain product
            of queries and mask features.
        box_query: Whether queries predict boxes. Off, the box score and a regularizer that
            reads boxes go too.
        box_score: Whether queries predict their box's IoU.
        cross_attn_norm: Whether a LayerNorm follows cross-attention.
        mask_coarse_attention: Whether attention to the coarse scale is kept inside the last
            predicted masks, as attention to the fine scale always is.
        coarse_radius: With seeds, keep it within so many metres of the seed instead, or None.
        talking_heads: Whether self-attention mixes its heads' scores.
        cosine_classifier: Whether class logits are cosines, in place of a linear layer's.
        init_cfg: As in mmengine.
        with_cp: Save memory in training by running each layer again in the backward pass.
        bfloat16: Run the layers' products in bfloat16 on a CPU that has it. The heads stay exact.
        layer: What each layer is built from. It is built and called as `TwinAttentionLayer` is.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int = 18,
        num_queries: int = 300,
        seeder: dict | None = None,
        embed_dims: int = 256,
        num_layers: int = 6,
        num_heads: int = 8,
        ffn_dims: int = 1024,
        scales: Sequence[str] = ("fine", "coarse"),
        regularizer: dict | None = _BOX_REGULARIZER,
        box_query: bool = True,
        box_score: bool = True,
        cross_attn_norm: bool = False,
        mask_coarse_attention: bool = True,
        coarse_radius: float | None = None,
        talking_heads: bool = True,
        cosine_classifier: bool = False,
        init_cfg: dict | None = None,
        with_cp: bool = False,
        bfloat16: bool = False,
        layer: dict = _TWIN_LAYER,
    ) -> None:
        super().__init__(init_cfg)
        self.scales = (scales,) if isinstance(scales, str) else tuple(scales)
        if not self.scales or not set(self.scales) <= {"fine", "coarse"}:
            raise ValueError(f"scales={scales} must name 'fine', 'coarse' or both")
        self.num_classes, self.mask_coarse_attention = num_classes, mask_coarse_attention
        dims, self.with_cp, self.bfloat16 = embed_dims, with_cp, bfloat16
        widths = dict(in_channels=in_channels, embed_dims=dims)
        self.seeder, self.coarse_radius = None, coarse_radius
        if seeder:
            self.seeder = MODELS.build(seeder, default_args=dict(widths, num_classes=num_classes))
        elif num_queries:
            self.queries = nn.Parameter(torch.empty(num_queries, dims))
            if not self.queries.is_meta:  # There, drawing would import torch's compiler: 2 s.
                nn.init.xavier_normal_(self.queries)
        self.input_proj = nn.Sequential(nn.Linear(in_channels, dims), nn.LayerNorm(dims), nn.ReLU())
        shape = dict(embed_dims=dims, num_heads=num_heads, ffn_dims=ffn_dims)
        options = dict(shape, cross_attn_norm=cross_attn_norm, talking_heads=talking_heads)
        self.layers = nn.ModuleList(
            MODELS.build(layer, default_args=options) for _ in range(num_layers)
        )
        self.regularizer = MODELS.build(regularizer, default_args=widths) if regularizer else None
        if self.regularizer and self.regularizer.needs_boxes and not box_query:
            self.regularizer = None
        mask_dims = dims if self.regularizer is None else self.regularizer.mask_dims
        self.mask_proj = mlp(in_channels, mask_dims, mask_dims)
        self.out_norm = nn.LayerNorm(dims)
        self.cls_head = mlp(dims, dims, num_classes + 1)
        if cosine_classifier:
            self.cls_head[-1] = CosineClassifier(dims, num_classes + 1)
        self.mask_score_head = mlp(dims, dims, 1)
        self.box_head = mlp(dims, dims, 6) if box_query else None
        self.box_score_head = mlp(dims, dims, 1) if box_query and box_score else None

    def hold_untrained(self, inputs: Collection[str]) -> None:
        """Keep the heads of the criterion's `inputs` that have no loss from swaying any score."""
        if "mask_score" in inputs:
            hold_constant(self.mask_score_head, [1.0])
        # Boxes without a loss never overlap their objects enough to teach the box score.
        if self.box_score_head and ("box_score" in inputs or "box" in inputs):
            hold_constant(self.box_score_head, [1.0])
        if self.seeder and "seed_cls" in inputs and getattr(self.seeder, "cls_head", None):
            hold_constant(self.seeder.cls_head, [0.0] * self.num_classes + [-20.0])  # All objects.

    def project(self, pooled: dict[str, Padded]) -> dict[str, Tensor]:
        """Turn the pooled features (B, S, C) of each attended scale into tokens, (B, S, D)."""
        return {scale: self.input_proj(pooled[scale].values) for scale in self.scales}

    def forward(
        self,
        pooled: dict[str, Padded],
        tokens: dict[str, Tensor] | None = None,
        last_only: bool = False,
        also: Tensor | None = None,
        given: Padded | None = None,
    ) -> list[DecoderOutput]:
        """Decode a batch.

        Args:
            pooled: The "fine" and "coarse" superpoints' features, each (B, S, C).
            tokens: What `project` returns, for a caller who changes it first.
            last_only: Return only the last prediction, and of the others compute only the masks.
            also: Fine superpoints, (B, K), from which a seeder starts K more queries.
            given: Queries to start from, (B, Q, D), in place of the decoder's own.

        Returns:
            The prediction of the initial queries, then that of each layer.
        """
        tokens = tokens or self.project(pooled)
        fine, seeds, seed_xyz, bias = pooled["fine"], None, None, None
        if given is not None:
            queries, bias = given.values, _hide_padding(given)
        elif self.seeder is None:
            queries = self.queries.expand(len(fine.sizes), -1, -1)
        else:
            queries, seeds = self.seeder(fine) if also is None else self.seeder(fine, also)
            seed_xyz, bias = seeds.pick(fine.xyz), _hide_padding(Padded(queries, seeds.counts))
        keys = self.mask_proj(fine.values)
        if self.regularizer is not None:
            keys = self.regularizer.encode(fine, keys, seeds)
        logits, coarse_keys = {}, None
        if seed_xyz is not None and self.coarse_radius:
            assert pooled["coarse"].xyz is not None
            distances = pairwise_distances(seed_xyz, pooled["coarse"].xyz)
            logits["coarse"] = self.coarse_radius - distances
        elif "coarse" in self.scales and self.mask_coarse_attention:
            with torch.no_grad():
                coarse_keys = self.mask_proj(pooled["coarse"].values)

        outputs, attended = [], [tokens[scale] for scale in self.scales]
        for layer in self.layers:
            normed = self.out_norm(queries)
            if last_only:
                boxes, logits["fine"] = self.boxes_and_masks(normed, keys)
            else:
                outputs.append(self.predict(normed, keys, seeds))
                boxes, logits["fine"] = outputs[-1].boxes, outputs[-1].mask_logits
            if coarse_keys is not None:
                logits["coarse"] = self.coarse_mask_logits(normed, coarse_keys)
            allowed = [_inside_masks(logits.get(s), pooled[s].valid) for s in self.scales]
            positions = Positions([pooled[s].xyz for s in self.scales], seed_xyz, boxes)
            with sixteen_bits(self.bfloat16):
                inputs = queries, attended, allowed, bias, positions
                queries = call_module(layer, *inputs, with_cp=self.with_cp)
        return [*outputs, self.predict(self.out_norm(queries), keys, seeds)]

    def boxes_and_masks(self, queries: Tensor, keys: Any) -> tuple[Tensor | None, Tensor]:
        """Return the boxes (B, Q, 6) or None, and the mask logits (B, Q, S), of `predict`."""
        boxes = self.box_head(queries) if self.box_head else None
        if self.regularizer is None:
            return boxes, row_products(queries, keys)
        return boxes, self.regularizer(queries, boxes, keys)

    def predict(self, queries: Tensor, keys: Any, seeds: Seeds | None) -> DecoderOutput:
        """Run the heads on normalised queries (B, Q, D) and the fine scale's keys, (B, S, D)."""
        boxes, mask_logits = self.boxes_and_masks(queries, keys)
        return DecoderOutput(
            cls_logits=self.cls_head(queries),
            mask_logits=mask_logits,
            mask_scores=self.mask_score_head(queries)[..., 0],
            boxes=boxes,
            box_scores=self.box_score_head(queries)[..., 0] if self.box_score_head else None,
            seeds=seeds,
            queries=queries,
        )

    def adapt_weights(
        self, weights: dict[str, Tensor], prefix: str, saved: list[str], classes: list[str]
    ) -> dict[str, Tensor]:
        """Return the class layers for `classes`, from `weights` that were trained on `saved`.

        "No object" and the classes of the same name keep their rows. The others start from the
        class "object" if there is one, and else keep this decoder's.
        """
        names = [name if name in saved else "object" for name in classes]
        layer = {k: v for k, v in self.state_dict(prefix=prefix).items() if "cls_head.2." in k}
        for key, own in layer.items():
            if key in weights and weights[key].shape[1:] == own.shape[1:]:
                layer[key] = carry_rows(own, weights[key], saved, names)
        return layer

    @staticmethod
    def coarse_mask_logits(queries: Tensor, mask_feats: Tensor) -> Tensor:
        """Return the logits (B, Q, S) that limit attention to the coarse scale."""
        return row_products(queries.detach()[..., : mask_feats.shape[-1]], mask_feats)


def _hide_padding(queries: Padded) -> Tensor:
    """Return what self-attention adds to its scores, (B, 1, 1, Q)."""
    return torch.where(queries.valid, 0.0, -torch.inf)[:, None, None]


def _inside_masks(logits: Tensor | None, valid: Tensor) -> Tensor:
    """Return where each query may attend: inside its mask, or everywhere if it has none."""
    valid = valid[:, None]
    if logits is None:
        return valid
    # In floats, since torch does not vectorise its CPU loops over bools.
    logits = logits.detach() + torch.where(valid, 0.0, -torch.inf)
    lowest = torch.finfo(torch.float32).min
    return logits >= torch.where(logits.amax(-1, keepdim=True) >= 0, 0.0, lowest)
