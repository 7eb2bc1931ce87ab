"""CAT-Seg and naming, through the runner that mim builds."""

import numpy as np
import pytest
import torch
from mmdet3d.registry import DATASETS, MODELS
from mmengine import Config
from mmengine.registry import RUNNERS
from PIL import Image

from msta3d.apis.configs import config_path
from msta3d.evaluation.naming.label_map_metric import LabelMapMetric
from msta3d.evaluation.naming.naming_accuracy_metric import naming_accuracy
from msta3d.fileio.checkpoint import describe
from msta3d.models.catseg.loading import load_catseg
from msta3d.models.naming.namers import DenseNamer
from msta3d.preparation.sources.generated_views import generate_views
from msta3d.structures.errors import InputError
from msta3d.structures.naming import Naming

pytestmark = pytest.mark.usefixtures("text_cache")

NARROW = "catseg-narrow_siglip-b_1xb1-quick_synthetic"


@pytest.fixture(scope="module")
def views(tmp_path_factory):
    generate_views(folder := tmp_path_factory.mktemp("views"), 2, 0, 0, workers=1)
    return folder


def small(name, views, encoders, work_dir):
    cfg = Config.fromfile(config_path(name))
    kind = "siglip" if "siglip" in name else "clip"
    cfg.model.encoder.update(name=encoders[kind], image_size=32, feature_cache=str(work_dir))
    cfg.model.aggregator.update(embed_dims=16, guidance_dims=8, num_layers=1, pad_names=0)
    cfg.model.aggregator.update(up_channels=(16, 16), up_guidance=((8, 4), (8, 4)))
    cfg.model.update(max_names=12, test_cfg=cfg.model.get("test_cfg"))
    folders = dict(images="images/train", labels="labels/train")
    for split in ("train", "val", "test"):
        loader = cfg[f"{split}_dataloader"]
        loader.update(batch_size=1, num_workers=0, persistent_workers=False)
        loader.dataset.update(data_root=str(views), data_prefix=folders, indices=1)
    for step in cfg.train_dataloader.dataset.pipeline:
        step.update(
            {key: v for key, v in dict(scale=48, crop_size=(48, 48)).items() if key in step}
        )
    cfg.train_cfg.update(max_iters=2, val_interval=2)
    cfg.update(work_dir=str(work_dir), log_level="ERROR")
    cfg.visualizer.vis_backends = []
    return cfg


@pytest.mark.parametrize("name", [NARROW, "catseg_clip-b_1xb4-80k_coco-stuff"])
def test_catseg_trains_and_its_checkpoint_names(name, views, encoders, tmp_path):
    runner = RUNNERS.build(small(name, views, encoders, tmp_path))
    before = runner.model.calibration.clone()
    model = runner.train().eval()
    assert model.aggregator.head.weight.any() and not torch.equal(model.calibration, before)
    (sample,) = model.val_step(next(iter(runner.val_dataloader)))
    truth, known = sample.gt_labels, sample.gt_labels >= 0
    pairs = [(truth == k, known & (sample.pred_labels == k)) for k in truth[known].unique()]
    miou = np.mean([((a & b).sum() / (a | b).sum()).item() for a, b in pairs])
    assert runner.message_hub.get_scalar("val/mIoU").current() == pytest.approx(miou)

    namer = DenseNamer(tmp_path / "iter_2.pth", views=1)
    torch.testing.assert_close(namer.catseg.state_dict(), model.state_dict())
    xyz = np.random.default_rng(0).random((300, 3)) * (1, 1, 0)
    naming = namer(
        xyz, None, np.zeros(300, int), Naming.of_extents(np.ones((1, 4))), ["rug", "mat"]
    )
    assert naming.seen.all() and (naming.point_label >= 0).mean() > 0.5


def test_masks_are_named_with_a_checkpoint_of_other_classes(tiny_config, encoders, tmp_path):
    plain = tiny_config("msta3d-plus_unet_1xb1-quick_synthetic")
    torch.save(MODELS.build(plain.model).state_dict(), tmp_path / "masks.pth")
    cfg = Config.fromfile(config_path("msta3d-plus-named_siglip-b_synthetic"))
    namer = dict(cfg.model.namer, encoder=encoders["siglip"], views=1)
    cfg.model = dict(plain.model, type=cfg.model.type, namer=namer, score_thr=0.0)
    dataset = plain.test_dataloader.dataset
    cfg.test_dataloader.dataset.update(data_root=dataset.data_root, ann_file=dataset.ann_file)
    cfg.merge_from_dict({"test_dataloader.num_workers": 0, "test_dataloader.dataset.indices": 1})
    cfg.update(work_dir=str(tmp_path), load_from=str(tmp_path / "masks.pth"), log_level="ERROR")
    cfg.visualizer.vis_backends = []
    runner = RUNNERS.build(cfg)
    scores, truth = runner.test(), runner.test_dataloader.dataset[0]["data_samples"].gt_instances_3d
    assert scores["naming/objects"] == len(truth) > 0
    assert scores["naming/commonest"] == truth.labels_3d.bincount().max().item() / len(truth)


def test_held_out_names_and_pixels_never_reach_training(views, encoders, tmp_path):
    cfg = small(NARROW, views, encoders, tmp_path)
    raw = np.array(Image.open(views / "labels/train/00000_0.png"))
    meta = cfg.train_dataloader.dataset.metainfo
    ids = dict(zip(meta.classes, meta.class_ids, strict=True))
    train, test = (
        DATASETS.build({**cfg[f"{split}_dataloader"].dataset, "held_out": ["floor"]})
        for split in ("train", "test")
    )
    for dataset in (train, train, train, test):
        sample = dataset[0]["data_samples"]
        kept = [ids[name] for name in sample.names]
        assert ("floor" in sample.names) == (dataset is test) and (raw == 2).any()
        back = np.append(kept, 0)[sample.gt_labels]
        np.testing.assert_array_equal(back, np.where(np.isin(raw, kept), raw, 0))


def test_benchmark_ids_map_to_their_names(views):
    folders = dict(images="images/train", labels="labels/train")
    settings = dict(type="LabelMapDataset", data_root=str(views), data_prefix=folders)
    coco, ade = (DATASETS.build({**settings, "label_set": n}).ids for n in ("coco-stuff", "ade20k"))
    assert [coco[n] for n in ("person", "chair", "toothbrush", "banner", "wood")] == [
        0,
        61,
        89,
        91,
        181,
    ]
    assert (ade["wall"], ade["bed"], ade["flag"]) == (1, 8, 150)


def test_scores_match_a_count_by_hand():
    metric = LabelMapMetric()
    metric.dataset_meta = dict(classes=("a", "b", "c"), held_out=("b",))
    truth, found = torch.tensor([[0, 0, 0, 1, -1], [0, 1, 2, 1, 0]])
    metric.process(None, [dict(gt_labels=truth, pred_labels=found)])
    assert metric.evaluate(1) == pytest.approx(
        dict(mIoU=5 / 12, seen_mIoU=1 / 3, held_out_mIoU=0.5)
    )
    assert naming_accuracy(np.array([0, -1, 2, 1]), np.array([0, 0, 0, 1]), 5) == pytest.approx(
        dict(
            objects=4, accuracy=0.5, class_accuracy=2 / 3, unnamed=0.25, chance=0.2, commonest=0.75
        )
    )


def test_other_checkpoints_are_refused(tmp_path):
    torch.save(dict(weight=torch.ones(1)), tmp_path / "other.pth")
    with pytest.raises(InputError, match=r"other\.pth: it is no checkpoint of CATSeg"):
        load_catseg(tmp_path / "other.pth")


def test_a_stored_config_is_vetted(encoders, text_cache, tmp_path):
    encoder = dict(type="ImageTextEncoder", name=encoders["siglip"])
    model = dict(type="CATSeg", encoder=encoder, aggregator=dict(type="CostAggregator"))
    weights = MODELS.build(model).state_dict()

    def load(**changes):
        about = describe((), dict(model=model | changes))
        torch.save(dict(meta=dict(msta3d=about), state_dict=weights), tmp_path / "model.pth")
        return load_catseg(tmp_path / "model.pth")

    cached = load(encoder=dict(encoder, feature_cache=str(tmp_path)), max_names=5000)
    assert cached.encoder.feature_cache is None and cached.max_names == 5000
    for changes, message in [
        (dict(aggregator=dict(type="VoteNet")), "may not use"),
        (dict(aggregator=dict(type="CostAggregator", num_layers=1000)), "far larger"),
        (dict(encoder=dict(encoder, image_size=10_000)), "absurd size"),
        (dict(test_cfg=dict(size=10_000, window=40, stride=20)), "absurd size"),
    ]:
        with pytest.raises(InputError, match=rf"model\.pth: .*{message}"):
            load(**changes)
