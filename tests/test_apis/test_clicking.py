import numpy as np
import pytest
import torch
from click.testing import CliRunner
from mmengine import Config
from mmengine.registry import RUNNERS

from msta3d import PromptedInferencer
from msta3d.apis.configs import config_path
from msta3d.cli.main import main
from msta3d.fileio.results import read_result
from msta3d.ops.clicks import error_depths
from msta3d.structures.errors import InputError
from msta3d.synthetic.room import generate_room


@pytest.fixture(scope="module")
def finder():
    return PromptedInferencer(device="cpu")


@pytest.fixture(scope="module")
def scan():
    return generate_room(3)


@pytest.fixture(scope="module")
def room(finder, scan):
    return finder.encode(scan)


@pytest.fixture(scope="module")
def chairs(scan):
    ids = scan.fields["instance"]
    return [ids == number for number in np.unique(ids[scan.fields["semantic"] == 5])]


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def inside(scan, mask):
    return error_depths(scan.xyz, np.zeros_like(mask), mask).argmax()


@pytest.mark.parametrize("seed", range(3))
def test_every_click_is_honoured_however_senseless(finder, scan, room, seed):
    rng = np.random.default_rng(seed)
    near = np.linalg.norm(scan.xyz - rng.choice(scan.xyz), axis=1).argsort()[:300]
    rows = rng.permutation(np.union1d(rng.choice(near, 8), rng.choice(len(scan), 4)))
    (click, *add), remove = scan.xyz[rows[::2]], scan.xyz[rows[1::2]]
    found = finder.find(room, click=click, add=add, remove=remove)
    assert (found.instance[rows[::2]] == 0).all() and (found.instance[rows[1::2]] == -1).all()


def test_clicks_cut_a_door_out_of_one_superpoint_of_wall(finder, scan, room):
    fine, wall = room.item.superpoints[:, 0], scan.fields["semantic"] == 1
    own = fine == np.bincount(fine[wall]).argmax()
    offsets = scan.xyz - np.median(scan.xyz[own], 0)
    truth, mask = (
        own & (np.hypot(*offsets[:, :2].T) < np.ptp(offsets[own, :2], axis=0).max() / 6),
        np.zeros(len(scan), bool),
    )
    add, remove = [], []
    for _ in range(6):
        row = error_depths(scan.xyz, mask, truth).argmax()
        (add if truth[row] else remove).append(scan.xyz[row])
        found = finder.find(room, click=add[0], add=add[1:], remove=remove)
        mask = found.instance == 0
    assert iou(own, truth) < 0.5 < iou(mask, truth)
    assert not np.isin(found.superpoints[~mask, 0], found.superpoints[mask, 0]).any()


def test_a_mask_is_corrected_where_it_is_clicked(finder, scan, room, chairs):
    first, second = (scan.xyz[inside(scan, chair)] for chair in chairs[:2])
    both = finder.find(room, mask=chairs[0], add=[second]).instance == 0
    assert iou(both, chairs[0] | chairs[1]) > 0.7
    assert iou(finder.find(room, mask=both, remove=[first]).instance == 0, chairs[1]) > 0.7
    box = np.r_[scan.xyz[chairs[0]].min(0) - 0.02, scan.xyz[chairs[0]].max(0) + 0.02]
    assert iou(finder.find(room, box=box, add=[second]).instance == 0, both) > 0.7


def test_each_click_gets_an_object_even_on_the_same_chair(finder, scan, room, chairs):
    rows = [inside(scan, chair) for chair in chairs[:2]]
    found = finder.find(room, click=scan.xyz[rows])
    for row, chair in zip(rows, chairs, strict=False):
        assert iou(found.instance == found.instance[row], chair) > 0.7
        assert found.class_name(found.instance[row]) == "chair"
    rows = np.flatnonzero(chairs[0])[:3]
    assert sorted(finder.find(room, click=scan.xyz[rows]).instance[rows]) == [0, 1, 2]


def test_a_clicked_floor_is_returned_with_a_low_score(finder, scan, room):
    click = scan.xyz[inside(scan, scan.fields["semantic"] == 2)]
    assert finder.find(room, click=click).class_name(0) == "object"
    assert not len(finder.find(room, click=click, score_thr=0.3))


def test_a_window_gives_the_whole_rooms_answer_whatever_came_before(
    finder, scan, room, chairs, monkeypatch
):
    click = scan.xyz[inside(scan, chairs[0])]
    whole = finder.find(room, click=click).instance == 0
    monkeypatch.setattr("msta3d.apis.clicking.WINDOW", len(room.scan.sizes) * 2 // 3)
    first = finder.find(room, click=click).instance == 0
    finder.find(room, click=scan.xyz[np.linalg.norm(scan.xyz - click, axis=1).argmax()])
    np.testing.assert_array_equal(finder.find(room, click=click).instance == 0, first)
    assert iou(first, whole) > 0.8


def test_the_command_takes_them_all(scan, chairs, tmp_path):
    np.save(path := tmp_path / "room.npy", np.c_[scan.xyz, scan.rgb])
    rows = [inside(scan, chair) for chair in chairs[:2]] + [np.flatnonzero(chairs[0])[0]]
    for options, expected in ((("--add", "--remove"), 1), (("--click", "--click"), 3)):
        pairs = zip(("--click", *options), scan.xyz[rows], strict=True)
        words = ["find", path, "--out", tmp_path, *(w for o, xyz in pairs for w in (o, *xyz))]
        result = CliRunner().invoke(main, list(map(str, words)))
        assert not result.exit_code, result.output
        ids = read_result(tmp_path / "room.npz")["instance"][rows]
        assert sorted(ids) == ([-1, 0, 0] if expected == 1 else [0, 1, 2])


def test_bad_clicks_name_their_cause(finder, scan, room):
    a, b = scan.xyz[:2]
    for prompt, message in (
        (dict(add=[a]), "correct one object"),
        (dict(click=[a, b], remove=[a]), "correct one object"),
        (dict(names="bed", add=[a]), "correct one object"),
        (dict(click=a, remove=[a]), "both added and removed"),
        (dict(click=a, add=[(1, 2), (3, 4), (5, 6)]), "--add takes 3 finite numbers"),
        (dict(click=a, add=scan.xyz[:201]), "the limit is 200"),
        (dict(click=a, remove=[a + 40]), "from the nearest point"),
        (dict(mask=[True], add=[a]), "a bool for each"),
    ):
        with pytest.raises(InputError, match=message):
            finder.find(room, **prompt)
    with pytest.raises(InputError, match="one --click"):
        next(finder.track([room, room], click=[a, b]))


def test_training_changes_the_click_head_alone_and_find_then_uses_it(finder, tmp_path):
    cfg = Config.fromfile(config_path("prompted_unet_1xb1-clicks_varied"))
    loader = dict(num_workers=0, persistent_workers=False, dataset=dict(length=2))
    cfg.merge_from_dict(dict(train_dataloader=loader, train_cfg=dict(max_epochs=1)))
    cfg.merge_from_dict({"work_dir": str(tmp_path), "model.heads.clicks.rounds": 2})
    runner = RUNNERS.build(cfg)
    runner.train()
    ours = PromptedInferencer(weights=tmp_path / "epoch_1.pth", device="cpu")
    assert ours.click_head is ours.model.heads["clicks"]
    before, after = finder.model.state_dict(), ours.model.state_dict()
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"clicks"}
    assert all(p.grad is None for n, p in runner.model.named_parameters() if n[:6] != "clicks")
