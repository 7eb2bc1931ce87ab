import os
import sys
from functools import reduce

import pytest
import torch
from mmdet3d.registry import TASK_UTILS

from msta3d import load_model
from msta3d.models.msta3d.post_processing import TopKPostProcessor
from msta3d.structures.errors import InputError
from msta3d.structures.trust import trusted


class Payload:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.fixture
def saved(fitted):
    checkpoint = torch.load(fitted[1], weights_only=True)
    return {key: checkpoint[key] for key in ("meta", "state_dict")}


@pytest.fixture
def load(saved, tmp_path):
    """Loads `saved`, with values of its config replaced."""

    def load(changes=(), config=None):
        for key, value in dict(changes).items():
            *parents, last = key.split(".")
            reduce(dict.get, parents, saved["meta"]["msta3d"]["config"])[last] = value
        torch.save(saved, tmp_path / "model.pth")
        return load_model(tmp_path / "model.pth", config, "cpu")

    return load


def refused(message):
    return pytest.raises(InputError, match=rf"^[^\n]*model\.pth: [^\n]*{message}[^\n]*$")


def test_nothing_in_a_checkpoint_runs(load, saved, tmp_path, monkeypatch):
    proof = tmp_path / "proof"
    code = f"import os; os.mkdir({str(proof)!r})"
    (tmp_path / "planted.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    saved["meta"]["cfg"] = code
    load(
        {
            "custom_imports": dict(imports=["planted"]),
            "default_scope": "planted",
            "model.backbone.init_cfg": dict(type="Pretrained", checkpoint=str(tmp_path / "absent")),
            "model.criterion": dict(type="os.mkdir", path=str(proof)),
        }
    )
    for part in (
        dict(type="os.mkdir", path=str(proof)),
        dict(type="planted"),
        dict(type="planted.Thing"),
        dict(type="TopKPostProcessor", _scope_="planted"),
        dict(type=["TopKPostProcessor"]),
    ):
        with refused("--config"):
            load({"model.post_processor": part})
    saved["extra"] = Payload(proof)
    with refused("code"):
        load()
    assert not proof.exists() and "planted" not in sys.modules


def loop():
    values = []
    values.append(values)
    return values


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("test_dataloader.dataset.pipeline", [dict(type="LoadImageFromFile")], "may not use"),
        ("test_dataloader.dataset.pipeline", [dict(type="ElasticDistortion")], "may not use"),
        ("test_dataloader.dataset.pipeline", [dict(type="CenterPoints")] * 99, "steps"),
        ("model.backbone.norm_cfg", dict(type="VoteNet"), "may not use"),
        ("model.decoder.embed_dims", 10**12, "absurd size"),
        ("model.decoder.embed_dims", 10**6, "far larger"),
        ("model.decoder.num_layers", 10**6, "far larger"),
        ("model.decoder.seeder.max_queries", 10**6, "absurd size"),
        ("model.backbone.channels", loop(), "absurdly large"),
        ("model.backbone.in_channels", 9, r"backbone\.stem\.weight is"),
        ("model.backbone.colour", "red", "no model can be built"),
        ("model.test_cfg.tile_size", 0, "tile_size"),
        ("model", None, "no model can be built"),
    ],
)
def test_a_bad_stored_config_gets_one_line(load, key, value, message):
    with refused(message):
        load({key: value})


def test_bad_files_get_one_line(load, saved, fitted, tmp_path):
    path = tmp_path / "model.pth"
    with refused("no such file"):
        load_model(path)
    for content in (b"", b"ply\n", fitted[1].read_bytes()[:5000]):
        path.write_bytes(content)
        with refused("damaged"):
            load_model(path)
    with pytest.raises(InputError, match="device abacus: "):
        load_model(fitted[1], device="abacus")
    saved["meta"]["msta3d"]["classes"].pop()
    with refused("17 class names for 18"):
        load()
    saved["state_dict"]["backbone.stem.weight"][0] = torch.nan
    with refused("not finite"):
        load()
    saved["meta"]["msta3d"]["format_version"] = 99
    with refused("version 99"):
        load()


def test_bare_weights_need_a_config(saved, fitted, tmp_path):
    torch.save(saved["state_dict"], tmp_path / "model.pth")
    with refused("no config; pass one with --config"):
        load_model(tmp_path / "model.pth")
    model = load_model(tmp_path / "model.pth", fitted[0], "cpu")
    assert list(model.dataset_meta["classes"]) == saved["meta"]["msta3d"]["classes"]
    assert model.backbone.stem.weight.equal(saved["state_dict"]["backbone.stem.weight"])


@pytest.mark.parametrize("kind", ["EncoderDecoder3D", "PointClassifier"])
def test_a_model_of_another_task_is_named_as_such(load, fitted, kind):
    model = dict(type=kind, backbone=dict(type="PointNetBackbone"))
    with refused(f"'{kind}' is no MSTA3D instance model"):
        load(config=dict(model=model))
    for config in (None, fitted[0]):
        with refused(f"'{kind}' is no MSTA3D instance model"):
            load({"model": model}, config)


def test_a_module_that_the_user_registered_is_usable(load):
    change = {"model.post_processor.type": "Mine"}
    with refused("'Mine', which is not registered"):
        load(change)

    @TASK_UTILS.register_module()
    class Mine(TopKPostProcessor):
        pass

    try:
        assert isinstance(load(change).post_processor, Mine)
    finally:
        del TASK_UTILS.module_dict["Mine"]


@pytest.mark.parametrize("backend", ["triton", "spconv"])
def test_weights_from_a_gpu_back_end_load_with_this_machine_s(load, backend):
    model = load({"model.backbone.backend": backend, "model.pooling.backend": "torch_scatter"})
    assert {m.backend for m in model.modules() if hasattr(m, "backend")} == {"auto"}


def test_trust_goes_by_the_mark_and_not_by_the_folder(load):
    class Unmarked(TopKPostProcessor):
        __module__ = TopKPostProcessor.__module__

    TASK_UTILS.register_module(module=Unmarked)
    try:
        with refused("may not use"):
            load({"model.post_processor": dict(type="Unmarked")})
        trusted("topk")(Unmarked)
        model = load({"model.post_processor": dict(type="Unmarked", topk=7, min_points=3)})
        assert (model.post_processor.topk, model.post_processor.min_points) == (100, 3)
    finally:
        del TASK_UTILS.module_dict["Unmarked"]
