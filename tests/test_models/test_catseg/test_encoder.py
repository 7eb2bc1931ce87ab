import sys
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from msta3d.fileio.pretrained import load_pretrained
from msta3d.models.catseg.encoder import ImageTextEncoder
from msta3d.rendering.rendered_shots import rendered_shots
from msta3d.rendering.splatting import fit_surfels
from msta3d.structures.errors import InputError

pytestmark = pytest.mark.usefixtures("text_cache")

IMAGES = torch.randint(256, (2, 3, 40, 40), generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_vectors_are_the_library_s(encoders, kind, float32, monkeypatch, tmp_path):
    monkeypatch.setattr("msta3d.models.catseg.encoder.user_cache_path", lambda _: tmp_path)
    encoder = ImageTextEncoder(encoders[kind])
    sentences = ["a photo of a chair", "a photo of a night stand"]
    ids = encoder.tokenizer(sentences, padding="max_length", max_length=56, return_tensors="pt")
    pixels = (IMAGES - encoder.mean) / encoder.std
    expected = load_pretrained(encoders[kind])(ids["input_ids"], pixels)
    torch.testing.assert_close(encoder.encode_names(["Chair", "night-stand"]), expected.text_embeds)
    torch.testing.assert_close(encoder.encode_images(IMAGES), expected.image_embeds)
    whole = encoder(IMAGES, [torch.ones(7, 7)] * 2)
    torch.testing.assert_close(whole.vectors, expected.image_embeds)
    states = encoder.model.vision_model(pixels, output_hidden_states=True).hidden_states
    torch.testing.assert_close(whole.inner[:, 1, :, 4, 3], states[2][:, -2])


def test_a_mask_of_one_patch_pools_to_that_patch_s_dense_vector(encoders, float32, monkeypatch):
    monkeypatch.setattr("msta3d.models.catseg.encoder.OUTSIDE", 1e-20)
    mask = torch.zeros(10, 10)
    mask[2:4, 6:8] = 1
    features = ImageTextEncoder(encoders["siglip"])(IMAGES, [mask, mask])
    torch.testing.assert_close(features.vectors, normalize(features.dense[..., 1, 3]))


def test_clip_s_dense_vector_is_its_last_block_attending_to_one_patch(encoders, float32):
    encoder = ImageTextEncoder(encoders["clip"])
    vision = encoder.model.vision_model
    tokens = vision((IMAGES - encoder.mean) / encoder.std, output_hidden_states=True).hidden_states
    only = torch.full((2, 1, 26, 26), -torch.inf).index_fill(3, torch.tensor(1 + 8), 0)
    expected = vision.post_layernorm(vision.encoder.layers[-1](tokens[-2], only)[:, 0])
    dense = encoder(IMAGES).dense[..., 1, 3]
    torch.testing.assert_close(dense, encoder.model.visual_projection(expected))


def test_cached_vectors_need_no_pass_and_survive_damage(encoders, tmp_path):
    first, second = (ImageTextEncoder(encoders["siglip"], feature_cache=tmp_path) for _ in "ab")
    text, features = first.encode_names(["bin", "lamp"]), first(IMAGES)
    next(tmp_path.iterdir()).write_bytes(b"cut")
    torch.testing.assert_close(second(IMAGES).dense, features.dense, atol=0.05, rtol=0)
    second.model = None
    assert torch.equal(second.encode_names(["lamp", "bin"]), text.flip(0))
    assert second(IMAGES.flip(0)).dense.shape == (2, 16, 5, 5)


@pytest.mark.parametrize(
    "names, cause",
    [
        (["chair " * 20], "too long"),
        (["椅子"], "CJK script"),
        (["стул"], "CYRILLIC script"),
        (["???"], "no letter"),
        (["C++ book", "C# book"], "same name"),
        (["tv_stand", "TV stand"], "same name"),
    ],
)
def test_unreadable_names_are_refused(encoders, names, cause):
    with pytest.raises(InputError, match=cause):
        ImageTextEncoder(encoders["siglip"]).encode_names(names)


def test_a_script_that_the_vocabulary_has_words_in_is_read(encoders):
    encoder = ImageTextEncoder(encoders["siglip"])
    kana = [chr(code) for code in range(0x30A2, 0x30B2)]
    words = {first + second: 0 for first in kana for second in kana}
    with patch.object(type(encoder.tokenizer), "get_vocab", return_value=words) as vocabulary:
        assert len(encoder.encode_names(["カーテン", "ソファ"])) == 2
    assert vocabulary.call_count == 1


def test_a_model_that_cannot_be_had_is_explained(encoders, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no model can be read"):
        load_pretrained(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(InputError, match="no model can be read"):
        load_pretrained(tmp_path, "AutoTokenizer")
    with pytest.raises(InputError, match="no such folder"):
        load_pretrained(tmp_path / "none")

    def offline(*args, **kwargs):
        raise OSError("no connection")

    monkeypatch.setattr("transformers.AutoModel.from_pretrained", offline)
    with pytest.raises(InputError, match=r"network.*no connection"):
        load_pretrained("maker/model")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install .*\[language\]"):
        load_pretrained("maker/model")


@pytest.mark.pretrained
def test_the_real_encoder_recognises_a_rendered_table_and_its_colour():
    try:
        encoder = ImageTextEncoder()
    except InputError as error:
        pytest.skip(str(error))
    rng = np.random.default_rng(0)
    top = rng.random((4000, 3)) * (1.4, 0.8, 0.03) + (0, 0, 0.72)
    corners = [(x, y, 0) for x in (0.05, 1.3) for y in (0.05, 0.7)]
    legs = rng.random((1600, 3)) * (0.05, 0.05, 0.72) + np.repeat(corners, 400, 0)
    floor = rng.random((20_000, 3)) * (4, 4, 0) - (1.3, 1.6, 0)
    instance = np.repeat([0, -1], [5600, 20_000])
    rgb = np.uint8([(190, 30, 30), (200, 200, 200)])[instance]
    (shot,) = rendered_shots(fit_surfels(np.r_[top, legs, floor], rgb, instance), 1, 224)
    image, mask = torch.from_numpy(shot.image).permute(2, 0, 1), torch.from_numpy(shot.mask)
    text = encoder.encode_names(["door", "blue table", "red table", "red sofa"])
    assert (text @ encoder.encode_images([image], [mask])[0]).argmax() == 2
