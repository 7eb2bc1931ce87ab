from itertools import product

import pytest
import torch
from mmengine.structures import BaseDataElement
from torch.nn import functional

from msta3d.models.catseg.aggregation import ClassAggregation, WindowBlock, linear_attention
from msta3d.models.catseg.calibration import fit_logistic
from msta3d.models.catseg.catseg import CATSeg
from msta3d.models.catseg.cost_aggregator import CostAggregator

pytestmark = pytest.mark.usefixtures("text_cache")

NARROW = dict(type="CostAggregator", embed_dims=16, guidance_dims=8, num_layers=1, num_heads=2)
NARROW.update(window=3, pad_names=6, up_channels=(16, 16), up_guidance=((8, 4), (8, 4)))
NAMES = ["chair", "table", "door", "bin"]
IMAGE = torch.randint(256, (3, 40, 40), generator=torch.Generator().manual_seed(0))


@pytest.fixture
def build(encoders):
    def build(kind="siglip", trained=True, finetune=False, **options):
        encoder = dict(type="ImageTextEncoder", name=encoders[kind], finetune=finetune)
        model = CATSeg(encoder, NARROW, **options).eval()
        if trained:
            torch.nn.init.normal_(model.aggregator.head.weight)
        return model

    return build


def sample(names, **fields):
    return BaseDataElement(metainfo=dict(names=names), **fields)


def test_the_released_size_has_the_released_number_of_weights():
    weights = CostAggregator(512, 768).named_parameters()
    assert sum(w.numel() for key, w in weights if "enlarge_guidance" not in key) == 2_308_961


@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_an_untrained_model_gives_the_labels_of_the_raw_cosines(build, kind):
    model = build(kind, trained=False)
    dense, text = model.encoder([IMAGE]).dense, model.encoder.encode_names(NAMES)
    cost = functional.cosine_similarity(dense, text[..., None, None], 1)[None]
    for side in (20, 40):
        cost = functional.interpolate(cost, side, mode="bilinear")
    assert torch.equal(model.label_image(IMAGE, NAMES), cost[0].argmax(0))
    assert len(cost[0].argmax(0).unique()) > 1


def test_reordering_the_names_reorders_the_logits(build):
    order = [2, 0, 3, 1]
    samples = [sample(NAMES), sample([NAMES[k] for k in order]), sample(NAMES[:2])]
    logits, shuffled, fewer = build()([IMAGE] * 3, samples)
    torch.testing.assert_close(shuffled, logits[order], atol=1e-3, rtol=0)
    assert (fewer - logits[:2]).abs().max() > 0.01  # Names do inform each other.


@pytest.mark.parametrize("count, left_out", [(1, 0), (300, 44)])
def test_any_number_of_names_runs(build, count, left_out):
    model = build()
    features, text = model.encoder([IMAGE]), functional.normalize(torch.randn(count, 16))
    with torch.no_grad():
        logits = model.logits(features, 0, text)
    assert logits.shape == (count, 20, 20) and logits.isfinite().all()
    peaks = (text @ functional.normalize(features.dense[0].flatten(1), dim=0)).amax(1)
    assert torch.equal((logits == -100).all(2).all(1), peaks.argsort().argsort() < left_out)


def test_linear_attention_equals_its_quadratic_form():
    query, key, value = torch.randn(3, 2, 9, 4, dtype=torch.float64)
    weights = (functional.elu(query) + 1) @ (functional.elu(key) + 1).mT
    expected = weights @ value / (weights.sum(-1, keepdim=True) + 1e-6)
    torch.testing.assert_close(linear_attention(query, key, value), expected)


@pytest.mark.parametrize("grid, shifted", list(product((3, 8, 9), (False, True))))
def test_windows_equal_full_attention_masked_to_each_window(grid, shifted):
    block = WindowBlock(8, 4, 2, 4, shifted)
    x, guidance = torch.randn(2, grid, grid, 8), torch.randn(grid, grid, 4)
    cell = (torch.arange(grid) - 2 * (shifted and grid > 4)) // 4
    cell = (10 * cell[:, None] + cell).flatten()
    qkv = block.heads(block.project(x, guidance).flatten(1, 2))
    y = functional.scaled_dot_product_attention(*qkv, attn_mask=cell[:, None] == cell)
    y = x + block.out(y.transpose(1, 2).reshape(x.shape))
    torch.testing.assert_close(block(x, guidance), y + block.mlp(y))


def test_values_see_no_guidance_and_padding_acts_as_more_names():
    block, x, text = ClassAggregation(8, 4, 2, 2, 5), torch.randn(3, 4, 4, 8), torch.randn(3, 4)
    values = (block.project(x[:, 0, 0], guidance)[:, 16:] for guidance in (text, -text))
    assert torch.equal(*values)
    padded = functional.pad(x, (0,) * 7 + (2,)), functional.pad(text, (0, 0, 0, 2))
    torch.testing.assert_close(block(x, text), block(*padded)[:3])


def test_the_loss_leaves_ignored_pixels_out(build):
    model, labels = build(), torch.randint(-1, 4, (20, 20))
    samples, known = [sample(NAMES, gt_labels=labels)], labels >= 0
    logits, targets = model([IMAGE], samples)[0][:, known].T, functional.one_hot(labels[known], 4)
    expected = functional.binary_cross_entropy_with_logits(logits, targets.float())
    torch.testing.assert_close(model([IMAGE], samples, "loss")["loss"], expected)
    labels.fill_(-1)
    assert model([IMAGE], samples, "loss")["loss"] == 0


def test_sliding_windows_are_averaged_with_the_whole_image(build):
    model = build(test_cfg=dict(size=60, window=40, stride=20))
    image, total, count = (
        torch.randint(256, (3, 60, 60)),
        torch.zeros(4, 30, 30),
        torch.zeros(30, 30),
    )
    for y, x in product((0, 10), repeat=2):
        (logits,) = model([image[:, 2 * y : 2 * y + 40, 2 * x : 2 * x + 40]], [sample(NAMES)])
        total[:, y : y + 20, x : x + 20] += logits.sigmoid()
        count[y : y + 20, x : x + 20] += 1
    whole = functional.interpolate(model([image], [sample(NAMES)])[0][None], 30, mode="bilinear")
    expected = functional.interpolate(total / count + whole.sigmoid(), 60, mode="bilinear")
    assert torch.equal(model.label_image(image, NAMES), expected[0].argmax(0))


@pytest.mark.parametrize("finetune", [False, True])
def test_only_queries_and_values_train_and_are_saved(build, finetune):
    model = build(finetune=finetune).train()
    labels = torch.randint(4, (40, 40))
    model([IMAGE], [sample(NAMES, gt_labels=labels)], "loss")["loss"].backward()
    moved = {key for key, w in model.named_parameters() if w.grad is not None}
    assert moved | {"calibration"} == set(model.state_dict())
    parts = {tuple(key.split(".")[2::5]) for key in moved if key.startswith("encoder.")}
    towers = ("text_model", "vision_model") if finetune else ()
    assert parts == set(product(towers, ("q_proj", "v_proj")))
    build(finetune=finetune).load_state_dict(model.state_dict())


def test_calibration_recovers_a_known_scale_and_never_turns_it_over():
    x = torch.randn(50_000) * 0.03
    fitted = fit_logistic(x, torch.bernoulli((40 * x - 2).sigmoid()))
    torch.testing.assert_close(fitted, torch.tensor([40.0, -2]), rtol=0.05, atol=0)
    assert fit_logistic(x[:1000], x[:1000] < 0)[0] >= 0
