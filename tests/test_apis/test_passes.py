"""Several passes, merged by the inferencer."""

import warnings
from cProfile import Profile
from dataclasses import replace
from pstats import Stats

import numpy as np
import pandas as pd
import pytest
import torch
import trimesh
from click.testing import CliRunner
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from fixtures.toy_head import PresenceHead
from msta3d import MSTA3DInferencer
from msta3d.apis.passes import SCALES, on_superpoints, turned_copies
from msta3d.apis.scans import open_scan
from msta3d.cli.main import main
from msta3d.fileio.checkpoint import description, read_checkpoint
from msta3d.fileio.results import read_segmentation
from msta3d.geometry.conditioning import Conditioned
from msta3d.models.msta3d.tiles import Tiling
from msta3d.structures.errors import InputError
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan
from msta3d.structures.segmentation import Segmentation

AS_IT_LIES = dict(unit="m", up="z")


def segment(inferencer, scan, passes=2, **options):
    return inferencer(scan, passes=passes, **AS_IT_LIES, **options)["predictions"][0]


def best_ious(truth, found):
    """For each id of `truth`, (N,), from 0, the IoU of the closest in `found`."""
    table = pd.crosstab(truth, found)
    ious = table / (np.add.outer(table.sum(axis=1).values, table.sum().values) - table)
    return ious.loc[0:, 0:].max(axis=1)


def assert_constant_on_superpoints(result):
    fine = result.superpoints[:, 0]
    labels = pd.DataFrame(dict(instance=result.instance, structure=result.structure))
    assert (labels.groupby(fine).nunique() == 1).all(axis=None)
    np.testing.assert_array_equal(np.unique(fine[fine >= 0]), np.arange(fine.max() + 1))


@pytest.fixture(scope="module")
def single(starter, known_room):
    return segment(starter, known_room, 1)


@pytest.fixture(scope="module")
def starter():
    return MSTA3DInferencer(device="cpu")


@pytest.fixture(scope="module")
def merged(starter, known_room):
    return segment(starter, known_room, masks=True)


@pytest.fixture(scope="module")
def corner(known_room):
    return known_room[known_room[:, 0] < np.quantile(known_room[:, 0], 0.2)]


def test_copies_are_similar_upright_and_the_same_however_the_file_is_turned(corner):
    points = open_scan(corner, **AS_IT_LIES)
    turned = replace(points, xyz=Rotation.from_euler("z", 2).apply(points.xyz + np.eye(3)[0]))
    copies, signs = list(turned_copies(points, 3)), []
    for (copy, ids, scale), (other, *_) in zip(copies, turned_copies(turned, 3), strict=True):
        np.testing.assert_allclose(pdist(copy.xyz[::50]), scale * pdist(points.xyz[::50]))
        np.testing.assert_allclose(
            np.diff(copy.xyz[:, 2]), scale * np.diff(points.xyz[:, 2]), 0, 1e-9
        )
        np.testing.assert_allclose(copy.xyz, other.xyz, atol=1e-9)
        np.testing.assert_array_equal(ids, copy.superpoints())
        signs.append(np.sign(np.linalg.det(copy.xyz.T @ points.xyz)))
    assert signs == [1, -1, 1] and tuple(copy[2] for copy in copies) == SCALES[:3]


def test_superpoints_are_cut_where_an_object_or_the_structure_ends():
    instance, structure = np.array([[0, 0, 1, -1, -1, -1, 1, -1], [-1, -1, -1, 0, 1, -1, -1, -1]])
    own = np.array([[0, 0, 0, 1, 1, 1, 2, -1], [0, 0, 0, 0, 0, 0, 1, -1]]).T
    result = Segmentation(instance, np.zeros(2, int), np.ones(2), np.zeros((2, 6)), ("thing",))
    assert on_superpoints(result, own).superpoints[:, 0].tolist() == [0, 0, 1, 2, 2, 2, 3, -1]
    fine, coarse = on_superpoints(replace(result, structure=structure), own).superpoints.T
    assert fine.tolist() == [0, 0, 1, 3, 4, 2, 5, -1] and coarse.tolist() == own[:, 1].tolist()


def test_merged_objects_are_the_true_ones_on_the_first_copys_superpoints(merged, known_room, rooms):
    truth = np.fromfile(rooms / "instance_mask/room_train_00000.bin", np.int64)
    assert len(merged) > 5 and best_ious(merged.instance, truth).median() > 0.7
    assert_constant_on_superpoints(merged)
    fine, coarse = merged.superpoints.T
    points = open_scan(known_room, **AS_IT_LIES)
    own = points.to_file(next(turned_copies(points, 1))[1])
    assert (pd.Series(own[:, 0]).groupby(fine).nunique() == 1).all()
    np.testing.assert_array_equal(coarse, own[:, 1])
    assert {0, 1} < set(merged.structure) and (merged.structure[merged.instance >= 0] == -1).all()

    masks = merged.masks.toarray()
    np.testing.assert_array_equal(merged.instance, np.where(masks.any(0), masks.argmax(0), -1))
    assert (np.diff(merged.score) <= 0).all() and merged.frame == points.frame
    xyz = known_room[merged.instance == 0, :3]
    np.testing.assert_array_equal(merged.box[0], np.r_[xyz.min(0), xyz.max(0)])


def test_a_turned_file_with_a_bad_row_gives_the_same_data_sample(starter, merged, known_room):
    turned = np.r_[known_room[:, [1, 0, 2, 3, 4, 5]] * (1, -1, 1, 1, 1, 1), [[np.nan] * 6]]
    sample = segment(starter, turned, return_datasamples=True)
    objects = sample.pred_instances_3d
    instance = objects.masks.flatten(objects.scores_3d).numpy()
    assert best_ious(merged.instance, instance[:-1]).min() > 0.99 and instance[-1] == -1
    assert (sample.pred_pts_seg.structure[:-1].numpy() == merged.structure).mean() > 0.99


@pytest.mark.parametrize("edge", [0.06, 10], ids=["as it is", "sampled"])
def test_a_mesh(starter, edge):
    floor, crate = trimesh.creation.box((2.5, 2, 0.01)), trimesh.creation.box((0.6, 0.5, 0.6))
    mesh = (floor + crate.apply_translation((0, 0, 0.35))).subdivide_to_size(edge)
    result = segment(starter, Scan(mesh.vertices, faces=mesh.faces), score_thr=0.05)
    assert_constant_on_superpoints(result)
    assert best_ious(np.where(mesh.vertices[:, 2] > 0.02, 0, -1), result.instance)[0] > 0.5


@pytest.mark.parametrize("shift", [(0, 0, 3.1), (25, 0, 0)], ids=["storeys", "tiles"])
def test_a_building_has_the_objects_of_its_rooms(starter, merged, known_room, shift):
    result = segment(starter, np.r_[known_room, known_room + np.r_[shift, 0, 0, 0]])
    assert_constant_on_superpoints(result)
    first, second = np.split(result.instance, 2)
    assert set(first) & set(second) == {-1}
    assert min(best_ious(merged.instance, part).median() for part in (first, second)) > 0.7


def test_merging_packs_only_the_copies_and_seeks_no_floor_in_them(starter, corner):
    tower = np.r_[corner, corner + np.r_[0, 0, 3.1, 0, 0, 0]]
    with Profile() as profile:
        segment(starter, corner, 3)
        segment(starter, tower, 3)
    calls = Stats(profile).get_stats_profile().func_profiles
    # For each scan: once on the conditioned points, and once on the file's to measure the objects.
    assert (calls["find_floors"].ncalls, calls["superpoint_axes"].ncalls) == ("4", "6")
    assert "add_boxes" not in calls


def test_no_copy_of_a_scan_that_fits_is_cut_into_tiles(starter, corner, monkeypatch):
    width = np.ptp(corner[:, :2], axis=0).max() + 0.01
    monkeypatch.setattr(starter.model, "tiling", Tiling(width, width, width / 4))
    sizes = []
    with starter.model.backbone.register_forward_hook(lambda *call: sizes.append(len(call[2]))):
        segment(starter, corner, 4)
    assert sizes == [len(open_scan(corner, **AS_IT_LIES).xyz)] * 4


@pytest.mark.filterwarnings("ignore:.*points to the square metre")
@pytest.mark.parametrize(("count", "least"), [(1, 0), (None, 1)])
def test_nothing_found(starter, corner, count, least):
    result = segment(starter, corner[:count], score_thr=least, masks=True)
    assert not len(result) and (result.instance == -1).all()
    assert result.masks.shape == (0, len(corner[:count]))


def test_a_heads_fields_stay_with_their_objects(known_room):
    torch.manual_seed(0)
    model = (starter := MSTA3DInferencer(device="cpu")).model
    model.heads["presence"] = PresenceHead(model)
    alone, both = (segment(starter, known_room, passes) for passes in (1, 2))
    twins = [np.bincount(alone.instance[both.instance == i] + 1).argmax() - 1 for i in range(3)]
    gaps = np.abs(both.fields["presence"][:3, None] - alone.fields["presence"]).sum(2)
    assert len(both.fields["presence"]) == len(both)
    assert (gaps[range(3), twins] < np.median(gaps, 1)).all()


def test_a_model_with_prompts_merges_its_unprompted_objects(known_room):
    finder = MSTA3DInferencer(weights="prompted", device="cpu")
    alone, both = (segment(finder, known_room, passes) for passes in (1, 2))
    assert best_ious(both.instance, alone.instance).median() > 0.7


def test_a_warning_comes_once(starter):
    strays = np.random.default_rng(0).random((300, 3)) * (200, 200, 1)
    points = Conditioned(Scan(strays), "strays", strays, None, None, np.arange(300), Frame())
    points.storey, points.height = np.zeros(300, int), strays[:, 2]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        segment(starter, points, 3)
    assert sum("too sparse to segment" in str(given.message) for given in caught) == 1


def test_the_default_is_the_models_and_the_command_overrides_it(starter, corner, tmp_path):
    assert starter.model.passes > 2
    expected = segment(starter, corner, starter.model.passes, score_thr=0)
    np.save(scan := tmp_path / "corner.npy", corner)
    line = f"segment {scan} --out {tmp_path} --unit m --up z --score-thr 0"
    for option in ("", "--passes 2"):
        assert CliRunner().invoke(main, f"{line} --device cpu {option}".split()).exit_code == 0
        saved = read_segmentation(tmp_path / "corner.npz")
        assert np.array_equal(saved.score, expected.score) == (not option)
    for passes in ("0", "33", "2.5"):
        outcome = CliRunner().invoke(main, [*line.split(), "--passes", passes])
        assert outcome.exit_code == 2 and "--passes" in outcome.output


@pytest.mark.parametrize("passes", [0, -1, 33, 2.5, "6"])
def test_bad_passes_are_refused(starter, corner, passes):
    with pytest.raises(InputError, match=r"^--passes \S+: give a whole number from 1 to 32$"):
        segment(starter, corner, passes)


def test_a_model_of_another_class_takes_one_pass(starter, single, known_room, monkeypatch):
    class Other:
        pipeline, inner = starter.model.pipeline, starter.model

        def test_step(self, data):
            (sample,) = self.inner.test_step(data)
            del sample.pred_pts_seg
            return [sample]

    monkeypatch.setattr(starter, "model", Other())
    np.testing.assert_array_equal(segment(starter, known_room, None).instance, single.instance)
    with pytest.raises(InputError, match="only an MSTA3D can merge passes"):
        segment(starter, known_room)


@pytest.mark.parametrize(
    ("part", "key", "value", "message"),
    [
        ("test_cfg", "passes", 10**6, "test_cfg.passes 1000000: give a whole number"),
        ("test_cfg", "passes", None, "test_cfg.passes None: give a whole number"),
        ("pooling", "num_layers", 10**6, "far larger model than its weights"),
    ],
)
def test_an_absurd_stored_config_is_refused_on_loading(tmp_path, part, key, value, message):
    saved = read_checkpoint("starter")
    description(saved)["config"]["model"][part][key] = value
    torch.save(saved, tmp_path / "model.pth")
    with pytest.raises(InputError, match=rf"model\.pth: .*{message}"):
        MSTA3DInferencer(weights=tmp_path / "model.pth")
