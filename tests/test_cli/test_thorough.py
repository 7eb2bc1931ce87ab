import sys

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image

from fixtures.coloured_room import ColouredRoom, by_hue
from msta3d import MSTA3DInferencer
from msta3d.cli.main import main
from msta3d.export.formats import OPTIONAL
from msta3d.fileio.results import read_segmentation
from msta3d.models.thorough.image_segmenter import ImageSegmenter
from msta3d.models.thorough.lifting import lift
from msta3d.rendering.splatting import render, with_holes_filled
from msta3d.rendering.viewpoints import aim
from msta3d.structures.errors import InputError


@pytest.fixture(scope="module")
def room():
    return ColouredRoom()


@pytest.fixture
def few_pictures(monkeypatch):
    monkeypatch.setattr("msta3d.rendering.survey.PICTURES_PER_AREA", 0)
    monkeypatch.setattr("msta3d.rendering.survey.LEAST_PICTURES", 6)


@pytest.fixture
def shown(monkeypatch, few_pictures):
    """Puts `by_hue` in the place of the segmenter, and lists the pictures that it gets."""
    images = []

    def segment(_, image, places):
        images.append(image)
        return by_hue(image, places)

    monkeypatch.setattr(ImageSegmenter, "__init__", lambda *_: None)
    monkeypatch.setattr(ImageSegmenter, "__call__", segment)
    return images


@pytest.fixture
def run(room, tmp_path, monkeypatch):
    """Segments the room, from a file in millimetres."""
    monkeypatch.chdir(tmp_path)
    np.save("room.npy", np.c_[1000 * room.xyz + 5000, room.rgb])

    def run(*arguments):
        line = ["segment", "room.npy", "--out", "out", "--unit", "mm", "--up", "z", *arguments]
        result = CliRunner().invoke(main, line)
        assert isinstance(result.exception, SystemExit | None), result.exception
        return result

    return run


def best_iou(instance, truth):
    masks = instance == np.arange(instance.max() + 1)[:, None]
    return ((masks & truth).sum(1) / (masks | truth).sum(1)).max(initial=0)


def test_masks_are_lifted_to_the_superpoints_that_they_show(room, few_pictures):
    lifted = lift(room.survey, room.survey.pictures(512), by_hue)
    things = "floor", "wall stripe", "door", "picture", "seat back", "shelf", "books"
    truth = np.array([np.bincount(room.fine, room.points(names)) > 0 for names in things])
    masks, seen = lifted.masks.toarray(), lifted.seen.toarray()[lifted.picture]
    shared = masks @ truth.T
    ious = shared / (masks.sum(1)[:, None] + seen @ truth.T - shared)
    assert np.median(ious.max(1)) > 0.95 and set(ious.argmax(1)) >= {1, 2, 3, 4, 5, 6}


def test_the_command_finds_the_seat_and_looks_at_a_photo(run, room, shown, tmp_path):
    camera = aim(room.xyz[room.points("door picture seat")], np.pi / 2, 128, 1.3)
    photo = with_holes_filled(render(room.survey.surfels, camera)[1]).astype(np.uint8)
    pose, (fx, fy, cx, cy) = camera.pose.copy(), camera.intrinsics
    pose[:3, 3] = 1000 * pose[:3, 3] + 5000
    (tmp_path / "photos").mkdir()
    Image.fromarray(photo).save("photos/0.png")
    np.savetxt("photos/0.txt", pose)
    np.savetxt("photos/intrinsic.txt", [[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
    assert run("--thorough", "--photos", "photos", "--masks", "--png").exit_code == 0
    assert any(np.array_equal(image[::4, ::4], photo) for image in shown)
    result = read_segmentation(tmp_path / "out/room.npz")
    assert best_iou(result.instance, room.points("seat back")) > 0.8
    owned = result.instance == np.arange(len(result))[:, None]
    assert (result.masks.toarray() >= owned).all() and result.score.min() >= 0.3


def test_passes_and_the_least_score_count_and_every_format_is_written(
    room, shown, tmp_path, monkeypatch
):
    inferencer, scales = MSTA3DInferencer(thorough=True), []
    predict = inferencer.model.predict_superpoints

    def spy(inputs, samples):
        scales.append(np.ptp(inputs["points"][0][:, 2].numpy()) / np.ptp(room.xyz[:, 2]))
        return predict(inputs, samples)

    monkeypatch.setattr(inferencer.model, "predict_superpoints", spy)
    options = dict(unit="m", up="z", score_thr=0.4, passes=1, **dict.fromkeys(OPTIONAL, True))
    inferencer(np.c_[room.xyz, room.rgb], out_dir=tmp_path, **options)
    assert scales == pytest.approx([1, 0.7, 0.75, 0.8, 0.85, 0.9, 1.3, 1.4, 1.6], rel=0.01)
    assert read_segmentation(next(tmp_path.glob("*.npz"))).score.min() >= 0.4


@pytest.mark.parametrize("count", [1, 30, 3000])
@pytest.mark.filterwarnings("ignore:.*square metre")
def test_a_bare_level_patch_without_colour_gives_no_more_objects(shown, count):
    xyz = np.random.default_rng(0).random((count, 3)) * (1, 1, 0.002)
    plain, thorough = (
        MSTA3DInferencer(thorough=thorough)(xyz, unit="m", up="z")["predictions"][0]
        for thorough in (False, True)
    )
    assert len(thorough.instance) == count and len(thorough) <= len(plain)


def test_each_misuse_gets_one_line(run, encoders, monkeypatch, tmp_path):
    def refused(cause, *arguments):
        result = run(*arguments)
        assert result.exit_code == 1 and result.output.count("\n") == 1 and cause in result.output
        assert not list(tmp_path.glob("out/*"))

    def offline(*args, **kwargs):
        raise OSError("no connection")

    np.save("other.npy", np.zeros((5, 3)))
    refused("--photos goes with --thorough", "--photos", "photos")
    refused("--segmenter goes with --thorough", "--segmenter", "folder")
    refused("show one scan, and 2", "other.npy", "--thorough", "--photos", "photos")
    refused("no such folder", "--thorough", "--segmenter", "./none")
    refused("siglip model, and no SAM 2", "--thorough", "--segmenter", encoders["siglip"])
    monkeypatch.setattr("transformers.AutoConfig.from_pretrained", offline)
    refused("sam2.1-hiera-tiny: cannot download it", "--thorough")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"pip install .*\[thorough\]"):
        MSTA3DInferencer(thorough=True)


def test_a_segmenter_loads_from_a_folder(tmp_path):
    transformers = pytest.importorskip("transformers", reason="needs msta3d[thorough]")
    widths = [8, 16, 32, 64]
    backbone = dict(hidden_size=8, embed_dim_per_stage=widths, blocks_per_stage=[1, 1, 1, 1])
    config = transformers.Sam2Config(
        vision_config=dict(
            backbone_config=transformers.Sam2HieraDetConfig(**backbone),
            backbone_channel_list=widths[::-1],
            fpn_hidden_size=32,
        ),
        prompt_encoder_config=dict(hidden_size=32),
        mask_decoder_config=dict(hidden_size=32, mlp_dim=32, iou_head_hidden_dim=32),
    )
    transformers.Sam2Model(config).save_pretrained(tmp_path)
    segmenter = ImageSegmenter(tmp_path, torch.device("cpu"))
    masks, quality = segmenter(np.zeros((512, 512, 3), np.uint8), np.full((5, 2), 0.5))
    assert masks.shape == (15, 128, 128) and masks.dtype == bool and quality.shape == (15,)


@pytest.mark.pretrained
def test_the_real_segmenter_outlines_a_door_and_a_picture():
    try:
        segmenter = ImageSegmenter(None, torch.device("cpu"))
    except InputError as error:
        pytest.skip(str(error))
    image = np.full((512, 512, 3), 200, np.uint8)
    image[120:480, 40:200], image[100:200, 280:460] = (120, 70, 30), (40, 60, 160)
    masks, quality = segmenter(image, np.array([[0.25, 0.6], [0.7, 0.3]]))
    for point, colour in enumerate((120, 40)):
        best = masks[3 * point + quality[3 * point : 3 * point + 3].argmax()]
        truth = image[2::4, 2::4, 0] == colour
        assert (best & truth).sum() / (best | truth).sum() > 0.9
