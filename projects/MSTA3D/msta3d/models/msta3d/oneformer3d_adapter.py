import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.models.msta3d.layers import hold_constant, mlp
from msta3d.structures.decoder_io import DecoderOutput, Padded


@MODELS.register_module()
class OneFormer3DDecoderAdapter(nn.Module):
    """`TwinAttentionDecoder` as the `decoder` of a model of OneFormer3D's form.

    Such a model has one scale of superpoints, no positions and no box loss, so the decoder
    attends to that scale and predicts no boxes.

    Args:
        decoder: Its config, with `in_channels` and `num_classes`. With `num_queries=0`, the
            model has to bring the queries; else they are learned.
        num_semantic_classes: The classes of `sem_preds`, without "unlabelled". 0 leaves it out.
        with_scores: Off, each scene's `scores` is None, for a criterion that does not train them.
    """

    def __init__(
        self, decoder: dict, num_semantic_classes: int = 0, with_scores: bool = True
    ) -> None:
        super().__init__()
        self.decoder = MODELS.build({**decoder, "scales": "fine", "box_query": False})
        if self.decoder.seeder:
            raise ValueError("a seeder needs positions, which this model does not pass")
        dims, self.with_scores = self.decoder.out_norm.normalized_shape[0], with_scores
        learned = hasattr(self.decoder, "queries")
        self.embed = None if learned else mlp(decoder["in_channels"], dims, dims)
        self.sem_head = nn.Linear(dims, num_semantic_classes + 1) if num_semantic_classes else None
        if not with_scores:
            hold_constant(self.decoder.mask_score_head, [1.0])

    def forward(self, x: list[Tensor], queries: list[Tensor] | None = None) -> dict:
        """Decode a batch.

        Args:
            x: Each scene's superpoint features, (S, C).
            queries: The features that each scene's queries start from, (Q, C).

        Returns:
            Lists with a tensor for each scene: `cls_preds` (Q, K + 1), `masks` (Q, S) logits,
            `scores` (Q, 1) and `sem_preds` (Q, `num_semantic_classes` + 1). `aux_outputs` lists
            the first three for each earlier prediction.
        """
        if (queries is None) != (self.embed is None):
            raise ValueError("set decoder.num_queries=0 if, and only if, the model passes queries")
        given = None
        if queries is not None and self.embed is not None:
            given = Padded.pad(list(self.embed(torch.cat(queries)).split(list(map(len, queries)))))
        *earlier, last = self.decoder(dict(fine=Padded.pad(x)), given=given)
        counts = given.sizes if given else [last.cls_logits.shape[1]] * len(x)

        def unpad(batch: Tensor) -> list[Tensor]:
            return [rows[:count] for rows, count in zip(batch, counts, strict=True)]

        def lists(output: DecoderOutput) -> dict:
            masks = zip(unpad(output.mask_logits), x, strict=True)
            return dict(
                cls_preds=unpad(output.cls_logits),
                masks=[logits[:, : len(feats)] for logits, feats in masks],
                scores=unpad(output.mask_scores[..., None])
                if self.with_scores
                else [None] * len(x),
            )

        semantic = dict(sem_preds=unpad(self.sem_head(last.queries))) if self.sem_head else {}
        return dict(lists(last), **semantic, aux_outputs=list(map(lists, earlier)))
