"""UNINEXT's prompts and tracking on MSTA3D."""

from msta3d.models.prompted.annotation_prompt_encoder import AnnotationPromptEncoder
from msta3d.models.prompted.embedding_head import EmbeddingHead
from msta3d.models.prompted.prompt_fusion import PromptFusion
from msta3d.models.prompted.prompt_head import PromptedMSTA3D, PromptHead
from msta3d.models.prompted.retrieval_head import RetrievalHead
from msta3d.models.prompted.text_prompt_encoder import TextPromptEncoder

__all__ = [
    "AnnotationPromptEncoder",
    "EmbeddingHead",
    "PromptFusion",
    "PromptHead",
    "PromptedMSTA3D",
    "RetrievalHead",
    "TextPromptEncoder",
]
