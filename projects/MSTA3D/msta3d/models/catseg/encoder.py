import hashlib
import os
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from mmdet3d.registry import MODELS
from platformdirs import user_cache_path
from torch import Tensor, nn
from torch.nn import functional

from msta3d.fileio.pretrained import load_pretrained
from msta3d.fileio.tensor_cache import cached_rows
from msta3d.kernels.devices import cpu_has_bfloat16
from msta3d.kernels.linear import Linear
from msta3d.kernels.precision import int16_products
from msta3d.structures.errors import InputError
from msta3d.structures.trust import trusted

DEFAULT_ENCODER = "google/siglip-base-patch16-224"
TEXT_BATCH = 32
OUTSIDE = 0.003  # How much a patch outside a mask counts, against one inside.
SCRIPT_TOKENS = 200  # A vocabulary with fewer tokens in a script only spells its words.
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)  # SigLIP's tokenizer drops it.


class ImageFeatures(NamedTuple):
    """What the encoder makes of B images on a grid of G by G patches.

    Attributes:
        vectors: A unit vector for each image, (B, C).
        dense: A vector for each patch, in the same space, (B, C, G, G).
        inner: The outputs of the blocks at one and two thirds of the depth, (B, 2, D, G, G).
    """

    vectors: Tensor
    dense: Tensor
    inner: Tensor


@MODELS.register_module()
@trusted("feature_cache")
class ImageTextEncoder(nn.Module):
    """A SigLIP or CLIP model of `transformers`. Its frozen weights stay out of `state_dict`.

    On a CPU, a frozen model multiplies in 16 bits: in bfloat16 if that has it, else in int16. It
    keeps its text vectors in the user's cache folder.

    Args:
        name: A name on the Hugging Face hub, or a folder.
        image_size: The side to which images are resized. By default the model's own.
        template: The sentence that each name is put in.
        finetune: Whether the query and value projections of both towers train.
        feature_cache: A folder in which a frozen model keeps each image's features.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        name: str = DEFAULT_ENCODER,
        image_size: int | None = None,
        template: str = "a photo of a {}",
        finetune: bool = False,
        feature_cache: str | None = None,
    ) -> None:
        super().__init__()
        config = load_pretrained(name, "AutoConfig")
        if config.model_type not in ("siglip", "clip"):
            raise InputError(f"{name}: it is a {config.model_type} model, not SigLIP or CLIP")
        if "{}" not in template:
            raise InputError(f"the template {template!r} has no {{}} for the name")
        self.name = os.path.abspath(name) if os.path.isdir(name) else name
        self.template, self.is_clip = template, config.model_type == "clip"
        self.finetune, self.feature_cache = finetune, feature_cache
        self.tokenizer = load_pretrained(name, "AutoTokenizer")
        self.model = load_pretrained(name).float()
        for layer in (layer for layer in self.model.modules() if type(layer) is nn.Linear):
            layer.__class__ = Linear
        processor, vision = load_pretrained(name, "AutoImageProcessor"), config.vision_config
        for key in ("mean", "std"):
            values = 255 * torch.tensor(getattr(processor, f"image_{key}")).view(3, 1, 1)
            self.register_buffer(key, values, persistent=False)
        self.image_size = image_size or vision.image_size
        self.grid, self.inner_channels = self.image_size // vision.patch_size, vision.hidden_size
        self.out_channels = config.projection_dim if self.is_clip else vision.hidden_size
        self.max_tokens = config.text_config.max_position_embeddings
        # From cosines to logits, as fitted to whole images.
        self.scale = self.model.logit_scale.exp().item()
        self.bias = 0.0 if self.is_clip else self.model.logit_bias.item()

        digest = hashlib.sha256()
        for key, weight in sorted(self.model.named_parameters()):
            weight.requires_grad_(finetune and (".q_proj." in key or ".v_proj." in key))
            digest.update(weight.detach().flatten()[:64].numpy().tobytes())
        self.fingerprint = digest.hexdigest()[:32]  # Tells models apart, whatever they are called.
        self._texts: dict[str, Tensor] = {}
        self._register_state_dict_hook(_drop_frozen)
        self.register_load_state_dict_post_hook(_excuse_frozen)

    def train(self, mode: bool = True) -> "ImageTextEncoder":
        return super().train(False)

    def encode_names(self, names: Sequence[str], template: str | None = None) -> Tensor:
        """Return a unit vector for each name, (K, C).

        Raises:
            InputError: The model cannot read a name, or would read two as the same.
        """
        sentences: list[str] = []
        read: dict[str, str] = {}
        for name in names:
            # SigLIP's tokenizer would join the words of "night-stand" and "tv/monitor".
            words = re.sub(r"[\s_/-]+", " ", unicodedata.normalize("NFKC", name).lower()).strip()
            sentences.append((template or self.template).replace("{}", words))
            if sentences[-1] not in self._texts:
                self._check(name, words, sentences[-1])
            if (bare := " ".join(words.translate(_NO_PUNCTUATION).split())) in read:
                raise InputError(f"{read[bare]!r} and {name!r} read as the same name")
            read[bare] = name
        if self.finetune:
            return torch.stack(list(self._encode_sentences(sentences)))
        new = [sentence for sentence in sentences if sentence not in self._texts]
        rows = cached_rows(
            user_cache_path("msta3d") / "text" / self.fingerprint,
            [sentence.encode() for sentence in new],
            lambda missing: self._encode_sentences([new[index] for index in missing]),
        )
        self._texts.update(zip(new, rows, strict=True))
        return torch.stack([self._texts[sentence] for sentence in sentences]).to(self.mean.device)

    def encode_images(self, images: Sequence[Tensor], masks: Sequence[Tensor] = ()) -> Tensor:
        """Return a unit vector for each image, (B, C).

        Args:
            images: RGB from 0 to 255, each (3, H, W).
            masks: For each, 1 on the part that matters and 0 elsewhere, at any size, (h, w).
                SigLIP's pooling then attends to that part. CLIP has no such step, and ignores it.
        """
        return self._pool(self._run_vision(images), masks)

    def forward(self, images: Sequence[Tensor], masks: Sequence[Tensor] = ()) -> ImageFeatures:
        """Return all features of images. The arguments are those of `encode_images`."""
        if self.feature_cache and not self.finetune and not masks:
            start = f"{self.fingerprint} {self.image_size}"
            keys = [f"{start} {i.shape}".encode() + i.cpu().numpy().tobytes() for i in images]
            rows = cached_rows(
                self.feature_cache, keys, lambda missing: self._flat([images[i] for i in missing])
            )
            flat = torch.stack(rows).to(self.mean.device)
        else:
            flat = self._flat(images, masks)
        channels, grid, count = self.out_channels, self.grid, len(images)
        vectors, dense, inner = flat.float().tensor_split([channels, channels * (1 + grid**2)], 1)
        return ImageFeatures(
            functional.normalize(vectors),
            dense.view(count, grid, grid, -1).movedim(-1, -3),
            inner.view(count, 2, grid, grid, -1).movedim(-1, -3),
        )

    def _flat(self, images: Sequence[Tensor], masks: Sequence[Tensor] = ()) -> Tensor:
        """Return each image's `ImageFeatures` end to end, with channels last."""
        output, vision = self._run_vision(images, hidden=True), self.model.vision_model
        states, patches = output.hidden_states, self.grid**2
        if self.is_clip:  # The last block without attention: each patch keeps its own value.
            block, tokens = vision.encoder.layers[-1], states[-2]
            values = block.self_attn.v_proj(block.layer_norm1(tokens[:, 1:]))
            dense = block.self_attn.out_proj(values) + tokens[:, :1]
            dense = vision.post_layernorm(dense + block.mlp(block.layer_norm2(dense)))
            dense = self.model.visual_projection(dense.float()).to(dense.dtype)
        else:  # The pooling head on each patch alone.
            dense = vision.head(output.last_hidden_state.flatten(0, 1)[:, None])
        inner = [states[third * (len(states) - 1) // 3][:, -patches:] for third in (1, 2)]
        parts = self._pool(output, masks).to(dense.dtype), dense, *inner
        return torch.cat([part.reshape(len(images), -1) for part in parts], 1)

    def _run_vision(self, images: Sequence[Tensor], hidden: bool = False) -> Any:
        size = (self.image_size,) * 2
        batch = [image.to(self.mean)[None] for image in images]
        resized = [functional.interpolate(i, size, mode="bicubic", antialias=True) for i in batch]
        pixels = (torch.cat(resized).clamp(0, 255) - self.mean) / self.std
        options = dict(interpolate_pos_encoding=True, output_hidden_states=hidden)
        return self._run(self.model.vision_model, pixel_values=pixels, **options)

    def _pool(self, output: Any, masks: Sequence[Tensor]) -> Tensor:
        if self.is_clip or not masks:
            return self._vectors(output.pooler_output, "visual_projection")
        head, tokens = self.model.vision_model.head, output.last_hidden_state
        shares = [functional.adaptive_avg_pool2d(mask[None], self.grid) for mask in masks]
        bias = (torch.cat(shares).flatten(1) + OUTSIDE).log().to(tokens)
        probe = head.probe.expand(len(tokens), -1, -1)
        pooled = head.attention(probe, tokens, tokens, bias, need_weights=False)[0][:, 0]
        return functional.normalize((pooled + head.mlp(head.layernorm(pooled))).float())

    def _vectors(self, pooled: Tensor, projection: str) -> Tensor:
        pooled = pooled.float()
        return functional.normalize(
            getattr(self.model, projection)(pooled) if self.is_clip else pooled
        )

    def _encode_sentences(self, sentences: list[str]) -> Iterator[Tensor]:
        # SigLIP reads its last token, and was trained with full padding and no mask.
        padding = dict(padding="max_length", max_length=self.max_tokens)
        for start in range(0, len(sentences), TEXT_BATCH):
            tokens = self.tokenizer(
                sentences[start : start + TEXT_BATCH],
                return_tensors="pt",
                **dict(padding=True) if self.is_clip else padding,
            )
            ids = tokens["input_ids"].to(self.mean.device)
            output = self._run(self.model.text_model, input_ids=ids)
            yield from self._vectors(output.pooler_output, "text_projection")

    def _run(self, tower: nn.Module, **inputs: Any) -> Any:
        """Convert a tower only once it is needed: that takes longer than encoding a few names."""
        narrow = self.mean.is_cpu and not self.finetune
        with int16_products(narrow):
            return (tower.bfloat16() if narrow and cpu_has_bfloat16() else tower)(**inputs)

    def _check(self, name: str, words: str, sentence: str) -> None:
        if not any(letter.isalnum() for letter in words):
            raise InputError(f"{name!r:.80} has no letter or digit; give a name in words")
        if (count := len(self.tokenizer(sentence)["input_ids"])) > self.max_tokens:
            raise InputError(
                f"{name!r:.60}... is too long: {count} tokens, and {self.name} takes "
                f"{self.max_tokens}"
            )
        # Modifiers, such as the long vowel mark of Japanese, belong to no one script.
        letters = (c for c in words if c.isalpha() and unicodedata.category(c) != "Lm")
        for script in sorted(set(map(_script, letters)) - {"LATIN"}):
            if self._script_tokens[script] < SCRIPT_TOKENS:
                raise InputError(
                    f"{name!r:.80}: {self.name} knows no words in the {script} script; "
                    "use English, or give a multilingual model as --encoder"
                )

    @cached_property
    def _script_tokens(self) -> Counter:
        return Counter(_script(token[-1]) for token in self.tokenizer.get_vocab())


def _script(letter: str) -> str:
    return unicodedata.name(letter, "UNKNOWN").split()[0]


def _drop_frozen(module: nn.Module, state: dict, prefix: str, *_: Any) -> None:
    trained = {key for key, weight in module.named_parameters() if weight.requires_grad}
    for key in [key for key in state if key.startswith(prefix)]:
        if key.removeprefix(prefix) not in trained:
            del state[key]


def _excuse_frozen(module: nn.Module, keys: Any) -> None:
    frozen = tuple(key for key, weight in module.named_parameters() if not weight.requires_grad)
    keys.missing_keys[:] = [key for key in keys.missing_keys if not key.endswith(frozen)]
