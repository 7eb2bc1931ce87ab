"""Sharing a process with OneFormer3D, and standing in for its decoder."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from mmdet3d.registry import MODELS, TASK_UTILS

from msta3d.models.msta3d.criterion import InstanceCriterion
from msta3d.models.msta3d.matching import HungarianMatcher, MaskBCECost
from msta3d.structures.decoder_io import Padded

pytestmark = pytest.mark.usefixtures("plugin")

PROGRAM = """
import sys
from msta3d.quick_imports import QuickImports

with QuickImports():
    from mmengine.utils import import_modules_from_strings

    import_modules_from_strings(sys.argv[1:])  # As `custom_imports` does.

from mmdet3d.registry import MODELS
from mmengine.registry import init_default_scope
from msta3d import load_model
from msta3d.fileio.checkpoint import description, read_checkpoint

init_default_scope("mmdet3d")
stored = "stored/msta3d-v1.pth"
load_model(stored, device="cpu")
ours = description(read_checkpoint(stored))["config"]["model"]
matcher = dict(type="HungarianMatcher", costs=[dict(type="MaskBCECost")] * 2)
theirs = dict(type="S3DISOneFormer3D", criterion=dict(type="InstanceCriterion", matcher=matcher))
mixed = dict(theirs, criterion=dict(ours["criterion"], type="mmengine.InstanceCriterion"))
for config in (ours, theirs, mixed):
    criterion = MODELS.build(config).criterion
    parts = criterion, criterion.matcher, criterion.matcher.costs[1]
    print(*(f"{type(part).__module__.split('.')[0]}:{type(part).__name__}" for part in parts))
"""
DECODER = dict(
    type="TwinAttentionDecoder",
    in_channels=5,
    num_classes=3,
    embed_dims=16,
    num_layers=2,
    num_heads=2,
    ffn_dims=8,
)


@pytest.mark.parametrize("step", [1, -1], ids=["ours first", "theirs first"])
def test_each_project_builds_its_own_classes(step):
    command = [sys.executable, "-c", PROGRAM, *["msta3d.plugin", "fixtures.other_project"][::step]]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    line = "{0}:InstanceCriterion {0}:HungarianMatcher {0}:MaskBCECost"
    assert printed.splitlines()[-3:] == list(map(line.format, ["msta3d", "fixtures", "msta3d"]))


def test_alone_the_shared_names_are_ours(tiny_config):
    assert MODELS.get("InstanceCriterion") is InstanceCriterion
    assert TASK_UTILS.get("HungarianMatcher") is HungarianMatcher
    assert TASK_UTILS.get("MaskBCECost") is MaskBCECost
    cfg = tiny_config(**{"model.criterion.type": "mmdet3d.InstanceCriterion"})
    assert type(MODELS.build(cfg.model).criterion) is InstanceCriterion


def adapter(num_queries, **options):
    torch.manual_seed(0)
    decoder = dict(DECODER, num_queries=num_queries)
    return MODELS.build(dict(type="OneFormer3DDecoderAdapter", decoder=decoder, **options))


@pytest.mark.parametrize("num_queries", [0, 6], ids=["given queries", "learned queries"])
def test_the_adapter_returns_lists_that_no_batch_mate_changes(num_queries):
    model, x = adapter(num_queries, num_semantic_classes=7), [torch.randn(9, 5), torch.randn(4, 5)]
    given = [] if num_queries else [[x[0][:2], x[1]]]
    out = model(x, *given)
    assert len(out["aux_outputs"]) == 2
    for scene, (q, s) in enumerate([(num_queries or 2, 9), (num_queries or 4, 4)]):
        alone = model([x[scene]], *([queries[scene]] for queries in given))
        assert out["sem_preds"][scene].shape == (q, 8)
        for joint, single in zip(*([o, *o["aux_outputs"]] for o in (out, alone)), strict=True):
            for key, shape in dict(cls_preds=(q, 4), masks=(q, s), scores=(q, 1)).items():
                assert joint[key][scene].shape == shape
                torch.testing.assert_close(joint[key][scene], single[key][0], atol=1e-4, rtol=1e-4)
    keys = "cls_preds", "masks", "scores", "sem_preds"
    sum(rows.square().sum() for key in keys for rows in out[key]).backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


def test_the_adapter_gives_the_decoders_own_predictions():
    model, feats = adapter(6), torch.randn(9, 5)
    out, own = model([feats]), model.decoder(dict(fine=Padded(feats[None], [9])))
    for lists, expected in zip([*out["aux_outputs"], out], own, strict=True):
        assert lists["masks"][0].equal(expected.mask_logits[0])
        assert lists["cls_preds"][0].equal(expected.cls_logits[0])
        assert lists["scores"][0][:, 0].equal(expected.mask_scores[0])


def test_without_scores_the_adapter_has_no_weight_to_spare():
    model, x = adapter(0, with_scores=False), [torch.randn(9, 5)]
    out = model(x, x)
    assert out["scores"] == out["aux_outputs"][0]["scores"] == [None]
    (out["masks"][0].sum() + out["cls_preds"][0].sum()).backward()
    assert all(weight.grad is not None for weight in model.parameters() if weight.requires_grad)


def test_the_adapter_refuses_to_ignore_or_lack_queries():
    x = [torch.randn(9, 5)]
    for num_queries, queries in [(0, None), (6, x)]:
        with pytest.raises(ValueError, match="num_queries=0"):
            adapter(num_queries)(x, queries)
