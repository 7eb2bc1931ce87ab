"""Tiny random encoders, built without a download."""

import string

import pytest
import torch


@pytest.fixture(autouse=True)
def text_cache(monkeypatch, tmp_path_factory, plugin):
    """Keeps text vectors out of the user's cache."""
    folder = tmp_path_factory.getbasetemp() / "cache"
    monkeypatch.setattr("msta3d.models.catseg.encoder.user_cache_path", lambda _: folder)
    torch.manual_seed(0)
    return folder


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", bool, raising=False)


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """The folders of a SigLIP and a CLIP model for images of 40 pixels, in 5 by 5 patches."""
    transformers = pytest.importorskip("transformers", reason="needs msta3d[language]")
    from tokenizers import Tokenizer, models, processors

    letters = ["<unk>", "</s>", *string.ascii_lowercase, *string.digits, " "]
    spelling = Tokenizer(models.BPE({c: i for i, c in enumerate(letters)}, [], unk_token="<unk>"))
    spelling.post_processor = processors.TemplateProcessing("$A </s>", None, [("</s>", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=spelling, pad_token="</s>")
    size = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=3, num_attention_heads=2)
    text = dict(size, vocab_size=len(letters), max_position_embeddings=56)
    text.update(eos_token_id=1, bos_token_id=0, pad_token_id=1)
    parts = dict(text_config=text, vision_config=dict(size, image_size=40, patch_size=8))
    torch.manual_seed(0)
    built = dict(
        Siglip=transformers.SiglipModel(transformers.SiglipConfig(**parts)),
        CLIP=transformers.CLIPModel(transformers.CLIPConfig(**parts, projection_dim=12)),
    )
    folders = {}
    for kind, model in built.items():
        folder = folders[kind.lower()] = tmp_path_factory.mktemp(kind)
        for name, weight in model.text_model.named_parameters():
            if name.endswith("v_proj.weight"):  # Else all sentences would get much the same vector.
                weight.data *= 50
        model.logit_scale.data.fill_(1.0)
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        processor = f'{{"image_processor_type": "{kind}ImageProcessor"}}'
        (folder / "preprocessor_config.json").write_text(processor)
    return {kind: str(folder) for kind, folder in folders.items()}
