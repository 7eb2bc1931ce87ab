import torch
from mmdet3d.registry import MODELS
from torch import nn

from msta3d.models.msta3d.layers import mlp
from msta3d.ops.selection import weighted_farthest_points
from msta3d.structures.decoder_io import Padded
from msta3d.structures.prompts import ANNOTATIONS, EncodedScan, Prompt
from msta3d.structures.trust import trusted


@MODELS.register_module()
@trusted()
class AnnotationPromptEncoder(nn.Module):
    """Turns a click, box or mask into a token for each superpoint around it.

    A token is an MLP of the superpoint's feature, the share of its points that are marked, and
    its offset from the target's centre.

    Args:
        in_channels: The width of the pooled features, which the model fills in.
        embed_dims: The width of the prompt tokens, which the model fills in.
        max_tokens: The most superpoints to take, far apart and the marked ones first.
        click_radius: How far around a click they lie, in metres. Around a box or mask, they lie
            in its box doubled on each axis.
    """

    def __init__(
        self, in_channels: int, embed_dims: int, max_tokens: int = 256, click_radius: float = 1.0
    ) -> None:
        super().__init__()
        self.max_tokens, self.click_radius = max_tokens, click_radius
        self.embed = mlp(in_channels + 4, embed_dims, embed_dims)
        self.kinds = nn.Parameter(0.1 * torch.randn(len(ANNOTATIONS), embed_dims))

    def forward(self, scan: EncodedScan, prompt: Prompt) -> Padded:
        """Return the tokens (K, L, D) of K annotations that lie on `scan`."""
        assert prompt.marks is not None and prompt.boxes is not None
        inputs = []
        for marks, (low, high) in zip(prompt.marks, prompt.boxes.view(-1, 2, 3), strict=True):
            offsets = scan.means[:, :3] - (low + high) / 2
            if prompt.kind == "click":
                around = offsets.norm(dim=1) <= self.click_radius
            else:
                around = (offsets.abs() <= high - low).all(1)
            rows = (around | (marks > 0)).nonzero()[:, 0]
            if len(rows) > self.max_tokens:
                first = torch.where(marks[rows] > 0, 1.0, 1e-6)
                rows = rows[weighted_farthest_points(offsets[rows], first, self.max_tokens)]
            inputs.append(torch.cat([scan.feats[rows], 4 * marks[rows, None], offsets[rows]], 1))
        padded = Padded.pad(inputs)
        tokens = self.embed(padded.values) + self.kinds[ANNOTATIONS.index(prompt.kind)]
        return Padded(tokens, padded.sizes)
