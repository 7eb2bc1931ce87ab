import unicodedata
from collections.abc import Sequence
from typing import Any

import torch
from mmdet3d.registry import MODELS
from torch import Tensor, nn

from msta3d.fileio.pretrained import load_pretrained
from msta3d.fileio.tensor_cache import cached_rows
from msta3d.kernels.attention import changing_lengths
from msta3d.models.digest import digest
from msta3d.models.msta3d.layers import mlp
from msta3d.structures.decoder_io import Padded
from msta3d.structures.errors import InputError
from msta3d.structures.trust import trusted

MAX_TOKENS = 256
POSITIONS = 32  # Later tokens share the last one.
CACHED_TEXTS = 20_000


@MODELS.register_module()
@trusted("cache")
class TextPromptEncoder(nn.Module):
    """Turns names and sentences into prompt tokens, with a BERT-like model from Hugging Face.

    A frozen text model is loaded on first use, and is no part of a checkpoint.

    Args:
        embed_dims: The width of the prompt tokens, which the model fills in.
        name: The text model's name on the hub, or its folder.
        text_dims: Its width.
        frozen: Whether it stays as it is. Then each text is encoded only once.
        latin: Whether it reads only Latin script. Other text is then refused.
        cache: A folder that keeps a frozen model's tokens for later runs, which the model fills in.
    """

    def __init__(
        self,
        embed_dims: int,
        name: str = "sentence-transformers/all-MiniLM-L6-v2",
        text_dims: int = 384,
        frozen: bool = True,
        latin: bool = True,
        cache: str | None = None,
    ) -> None:
        super().__init__()
        self.name, self.frozen, self.cache = name, frozen, cache
        self.latin = latin
        self.name_proj = nn.Sequential(nn.LayerNorm(text_dims), mlp(text_dims, 256, embed_dims))
        self.token_proj = nn.Sequential(nn.LayerNorm(text_dims), nn.Linear(text_dims, embed_dims))
        # A frozen model's tokens hardly say which noun is the target and which the landmark.
        self.positions = nn.Parameter(0.3 * torch.randn(POSITIONS, embed_dims))
        self.context = nn.TransformerEncoderLayer(
            embed_dims, 4, 2 * embed_dims, dropout=0.0, batch_first=True, norm_first=True
        )
        self._loaded: dict[str, Any] = {}  # In a dict, a module is not registered.
        self._seen: dict[str, Tensor] = {}
        if not frozen:
            with torch.device("cpu"):
                self.model = self._load()["model"].train()

    @changing_lengths()
    def encode_names(self, names: Sequence[str]) -> Padded:
        """Return one token for each of K names, (K, 1, D). No name sees another."""
        means = torch.stack([tokens.mean(0) for tokens in self._hidden(names)])
        return Padded(self.name_proj(means)[:, None], [1] * len(names))

    @changing_lengths()
    def encode_sentences(self, sentences: Sequence[str]) -> Padded:
        """Return the tokens of K sentences, (K, L, D)."""
        hidden = Padded.pad(self._hidden(sentences))
        places = torch.arange(hidden.values.shape[1]).clamp(max=POSITIONS - 1)
        tokens = self.token_proj(hidden.values) + self.positions[places]
        return Padded(self.context(tokens, src_key_padding_mask=~hidden.valid), hidden.sizes)

    def check(self, texts: Sequence[str]) -> None:
        """Refuse texts in a script that is not read."""
        for text in (text for text in texts if self.latin and not text.isascii()):
            latin = ["LATIN" in unicodedata.name(c, "") for c in text if c.isalpha()]
            if 2 * sum(latin) <= len(latin):
                raise InputError(f"{text!r:.40}: this model reads only English")

    def _hidden(self, texts: Sequence[str]) -> list[Tensor]:
        """Return the text model's last layer for each text, (L, text_dims)."""
        self.check(texts)
        if not self.frozen:
            return self._run(list(texts))
        found = {text: self._seen[text] for text in texts if text in self._seen}
        if new := sorted(set(texts) - found.keys()):
            with torch.no_grad():
                if self.cache:
                    ids = self._load()["tokenizer"](new)["input_ids"]
                    keys = [self._loaded["digest"] + str(tokens).encode() for tokens in ids]
                    rows = cached_rows(self.cache, keys, lambda at: self._run([new[i] for i in at]))
                else:
                    rows = self._run(new)
            found |= zip(new, rows, strict=True)
            if len(self._seen) < CACHED_TEXTS:
                self._seen |= found
        return [found[text].to(self.positions.device) for text in texts]

    def _run(self, texts: list[str]) -> list[Tensor]:
        parts, device = self._load(), self.positions.device
        batch = parts["tokenizer"](texts, padding=True, return_tensors="pt")
        real = batch["attention_mask"].bool()
        for text, count in zip(texts, real.sum(1).tolist(), strict=True):
            if count > MAX_TOKENS:
                raise InputError(f"{text!r:.40}... has {count} tokens; the limit is {MAX_TOKENS}")
        if parts["model"].device != device:
            parts["model"].to(device)
        hidden = parts["model"](**batch.to(device)).last_hidden_state.float()
        return [tokens[kept] for tokens, kept in zip(hidden, real, strict=True)]

    def _load(self) -> dict[str, Any]:
        if not self._loaded:
            model, width = load_pretrained(self.name), self.token_proj[1].in_features
            if model.config.hidden_size != width:
                raise InputError(
                    f"{self.name} is {model.config.hidden_size} wide, but text_dims is {width}"
                )
            self._loaded = dict(model=model, tokenizer=load_pretrained(self.name, "AutoTokenizer"))
            if self.cache:
                self._loaded["digest"] = digest(model.parameters())
        return self._loaded
