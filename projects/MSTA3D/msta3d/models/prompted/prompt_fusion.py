import math

import torch
from mmdet.models.utils.vlfuse_helper import SingleScaleBiAttentionBlock
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.structures.decoder_io import Padded
from msta3d.structures.prompts import MARKS, EncodedScan, Prompt
from msta3d.structures.trust import trusted

WAVELENGTHS = (2.0, 5.0, 12.0, 30.0)  # Metres.


@MODELS.register_module()
@trusted()
class PromptFusion(nn.Module):
    """UNINEXT's two-way attention between a scan's tokens, at both scales, and a prompt's.

    mmdet's block normalises the tokens that it returns. Here only its update is added to them,
    and that starts at zero, so a trained decoder at first sees what it was trained on.

    Args:
        visual_dims: The width of the decoder's tokens, which the model fills in.
        embed_dims: The width of the prompt tokens, which the model fills in.
        inner_dims: The width of the attention.
        num_heads: Its heads.
        dropout: On its weights.
    """

    def __init__(
        self,
        visual_dims: int,
        embed_dims: int,
        inner_dims: int = 2048,
        num_heads: int = 8,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        self.block = SingleScaleBiAttentionBlock(
            visual_dims, embed_dims, inner_dims, num_heads, dropout, init_values=1 / 6
        )
        nn.init.zeros_(self.block.attn.out_v_proj.weight)
        self.place = nn.Linear(6 * len(WAVELENGTHS), visual_dims)
        self.marks = nn.Parameter(torch.zeros(len(MARKS), visual_dims))

    def forward(
        self, scan: EncodedScan, visual: dict[str, Tensor], prompt: Prompt, tokens: Padded
    ) -> tuple[dict[str, Tensor], Padded]:
        """Return the decoder's tokens, (1, S, D) per scale, and the prompt's, (K, L, D), fused."""
        if prompt.marks_scan and "fine" in visual:
            assert prompt.marks is not None
            marked = prompt.marks.amax(0)[:, None] * self.marks[MARKS.index(prompt.kind)]
            visual = dict(visual, fine=visual["fine"] + marked)
        joined = torch.cat(list(visual.values()), 1)
        places: list = [scan.pooled[scale].xyz for scale in visual]
        xyz = torch.cat(places, 1)
        phases = (2 * math.pi * xyz[..., None] / xyz.new_tensor(WAVELENGTHS)).flatten(2)
        placed = joined + self.place(torch.cat([phases.sin(), phases.cos()], 2))
        # Only the real tokens go in, so no mask is needed.
        fused, words = self.block(placed, tokens.values[tokens.valid][None])
        joined = joined + fused - self.block.layer_norm_v(placed)
        parts = joined.split([part.shape[1] for part in visual.values()], 1)
        return dict(zip(visual, parts, strict=True)), Padded.pad(list(words[0].split(tokens.sizes)))
