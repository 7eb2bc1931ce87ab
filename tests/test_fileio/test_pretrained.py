import re

import pytest

from msta3d.fileio.checkpoint import description, read_own_checkpoint, shipped_weights
from msta3d.fileio.pretrained import load_pretrained

transformers = pytest.importorskip("transformers")


def test_the_shipped_heads_get_their_text_model_at_one_commit(monkeypatch):
    stored = description(read_own_checkpoint(shipped_weights("prompted")))
    name = stored["config"]["model"]["text_encoder"]["name"]
    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", lambda _, **options: options)
    assert re.fullmatch("[0-9a-f]{40}", load_pretrained(name)["revision"])
    assert load_pretrained("maker/model")["revision"] == "main"
