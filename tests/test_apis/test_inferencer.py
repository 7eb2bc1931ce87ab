import laspy
import numpy as np
import pytest
import torch
import trimesh
from mmdet3d.apis import init_model
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import DATASETS
from plyfile import PlyData, PlyElement
from pypcd4 import Encoding, PointCloud
from scipy.spatial.transform import Rotation

from msta3d import MSTA3DInferencer
from msta3d.geometry import conditioning
from msta3d.structures.errors import InputError
from msta3d.structures.scan import Scan

FAR = np.array([5e6, -4.3e6, 312.7])


def segment(inferencer, scan, **options):
    return inferencer(scan, **options)["predictions"][0]


@pytest.fixture(scope="module")
def clean(inferencer, known_room):
    result = segment(inferencer, known_room, masks=True)
    assert len(result) >= 8
    return result


def assert_alike(clean, result, rows=slice(None), iou=0.95, share=1.0):
    """So many of `clean`'s objects are in `result`, whose points `rows` are those of `clean`."""
    table = np.zeros((len(clean) + 1, len(result) + 1))
    np.add.at(table, (clean.instance + 1, result.instance[rows] + 1), 1)
    ious = (table / (table.sum(0) + table.sum(1)[:, None] - table).clip(1))[1:, 1:]
    assert ((ious * (clean.label[:, None] == result.label)).max(1) >= iou).mean() >= share
    assert share < 1 or len(result) == len(clean)


def test_objects_are_the_true_ones_and_own_their_points(clean, known_room, rooms):
    truth = np.fromfile(rooms / "instance_mask/room_train_00000.bin", np.int64)
    ious = []
    for index, box in enumerate(clean.box):
        own = clean.instance == index
        best = truth == np.bincount(truth[own]).argmax()
        ious.append((own & best).sum() / (own | best).sum())
        xyz = known_room[own, :3]
        np.testing.assert_array_equal(box, np.r_[xyz.min(0), xyz.max(0)])
    assert np.median(ious) > 0.7
    masks = clean.masks.toarray()
    np.testing.assert_array_equal(clean.instance, np.where(masks.any(0), masks.argmax(0), -1))
    assert (np.diff(clean.score) <= 0).all()


@pytest.mark.filterwarnings("ignore:Don't suggest")
def test_the_masks_are_those_of_the_test_loop_and_of_init_model(inferencer, fitted):
    model = init_model(*map(str, fitted), device="cpu")
    dataset = DATASETS.build(Config.fromfile(fitted[0]).test_dataloader.dataset)
    paths = [dataset.get_data_info(index)["lidar_path"] for index in range(3)]
    samples = inferencer(paths, return_datasamples=True)["predictions"]
    for index, sample in zip(range(3), samples, strict=True):
        with torch.no_grad():
            theirs = model.test_step(pseudo_collate([dataset[index]]))[0].pred_instances_3d
        ours = sample.pred_instances_3d
        gaps = (ours.scores_3d[:, None] - theirs.scores_3d).abs()
        same = (ours.masks.dense()[:, None] == theirs.masks.dense()).all(2)
        rows = (gaps + ~same + (ours.labels_3d[:, None] != theirs.labels_3d)).min(1)
        assert len(ours) >= 8 and rows.values.max() < 0.001
        best = ours.bboxes_3d.tensor[0], theirs.bboxes_3d.tensor[rows.indices[0]]
        torch.testing.assert_close(*best, atol=1e-4, rtol=0)


def test_one_result_for_each_input_in_order(inferencer, known_room, tmp_path):
    np.save(tmp_path / "a.npy", known_room[:900])
    inputs = [
        known_room[:700],
        tmp_path / "a.npy",
        dict(points=torch.from_numpy(known_room[:800])),
        Scan(known_room[:600, :3]),
        str(tmp_path),
    ]
    out = inferencer(inputs, batch_size=2, out_dir=tmp_path / "out")
    assert [len(result.instance) for result in out["predictions"]] == [700, 900, 800, 600, 900]
    saved = [len(np.load(files[0])["instance"]) for files in out["visualization"]]
    assert saved == [700, 900, 800, 600, 900]


def test_arrays_that_differ_in_colour_alone_keep_their_results(inferencer, known_room, tmp_path):
    arrays = [known_room[:50], known_room[:50] * (1, 1, 1, 1, 0, 0)]
    first, second = inferencer(arrays, out_dir=tmp_path)["visualization"]
    assert set(first).isdisjoint(second)


def write_ply(path, xyz, rgb, dtype="f8"):
    records = np.rec.fromarrays([*xyz.T.astype(dtype), *rgb.T], names="x,y,z,red,green,blue")
    PlyData([PlyElement.describe(np.asarray(records), "vertex")]).write(path)


def write_las(path, xyz, rgb):
    las = laspy.create(point_format=2)
    las.header.scales, las.header.offsets = np.full(3, 0.001), xyz.min(0).round()
    (las.x, las.y, las.z), (las.red, las.green, las.blue) = xyz.T, rgb.T * np.uint16(257)
    las.write(path)


def write_e57(path, xyz, rgb):
    names = "cartesianX cartesianY cartesianZ colorRed colorGreen colorBlue".split()  # noqa: SIM905
    with pytest.importorskip("pye57").E57(str(path), "w") as file:
        file.write_scan_raw(dict(zip(names, [*xyz.T.copy(), *rgb.T.copy()], strict=True)))


def write_pcd(path, xyz, rgb):
    packed = rgb @ np.array([65536, 256, 1])
    cloud = PointCloud.from_points([*xyz.T, packed], ("x", "y", "z", "rgb"), ("f4",) * 3 + ("u4",))
    cloud.save(path, Encoding.BINARY_COMPRESSED)


def text(separator=" ", head="", start="", newline="\n"):
    def write(path, xyz, rgb):
        row = start + separator.join(["%.3f"] * 3 + ["%d"] * 3)
        lines = [head] * bool(head) + [row % tuple(values) for values in np.c_[xyz, rgb].tolist()]
        path.write_bytes(newline.join([*lines, ""]).encode())

    return write


WRITERS = {
    "float.ply": lambda *args: write_ply(*args, "f4"),
    "far.ply": write_ply,
    "far.laz": write_las,
    "a.e57": write_e57,
    "a.pcd": write_pcd,
    "a.bin": lambda path, xyz, rgb: np.c_[xyz, rgb].astype("<f4").tofile(path),
    "far.npz": lambda path, xyz, rgb: np.savez(path, xyz=xyz, rgb=rgb),
    "y-up.glb": lambda path, xyz, rgb: trimesh.PointCloud(
        xyz[:, [0, 2, 1]] * (1, 1, -1), rgb
    ).export(path),
    "a.obj": text(start="v "),
    "far.xyz": text(),
    "commas.csv": text(",", "X,Y,Z,R,G,B", newline="\r\n"),
    "semicolons.csv": text(";"),
    "tabs.tsv": text("\t"),
    "title.txt": text(head="Kitchen, second floor"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_objects(inferencer, known_room, clean, tmp_path, name):
    order = np.random.default_rng(len(name)).permutation(len(known_room))
    shift = FAR * name.startswith("far")
    WRITERS[name](
        tmp_path / name, known_room[order, :3] + shift, known_room[order, 3:].astype("u1")
    )
    result = segment(inferencer, tmp_path / name)
    assert_alike(clean, result, order.argsort())
    if name != "y-up.glb":
        np.testing.assert_allclose(result.box, clean.box + np.tile(shift, 2), atol=1e-5, rtol=0)


def test_junk_rows_change_nothing(inferencer, known_room, clean):
    rng = np.random.default_rng(0)
    junk = np.zeros((44_000, 6))  # More "no return" marks at the origin than there are points.
    junk[:500, :3], junk[500:600, 1], junk[600:700, 2] = np.nan, np.inf, -3e38
    junk[700:1700, :3] = FAR + rng.uniform(-3000, 3000, (1000, 3))
    junk[1700:3200, :3] = FAR + rng.normal((30, 0, -9), 0.2, (1500, 3))
    room = known_room + np.r_[FAR, 0, 0, 0]
    result = segment(inferencer, np.r_[room, room[::2], junk])
    assert_alike(clean, result, slice(len(room)))
    np.testing.assert_array_equal(
        result.instance[len(room) : -len(junk)], result.instance[: len(room) : 2]
    )
    assert (result.instance[-len(junk) :] == -1).all()
    assert (result.superpoints[-len(junk) :] == -1).all()


@pytest.mark.filterwarnings("ignore:input 0. took")
def test_options_set_the_frame_and_boxes_stay_in_it(known_room):
    # The starter, since the weights that the tests fit differ from one processor to the next.
    inferencer = MSTA3DInferencer(device="cpu")
    clean = segment(inferencer, known_room)
    assert len(clean) >= 8
    turn = Rotation.from_rotvec((0.5, -0.9, 0))
    room = np.c_[turn.apply(known_room[:, :3]) * 1000, known_room[:, 3:]]
    for options in (dict(unit="mm", up=turn.apply((0, 0, 2))), dict(up="auto"), {}):
        result = segment(inferencer, room, **options)
        assert_alike(clean, result, iou=0.7, share=0.7)
        np.testing.assert_allclose(result.frame.up, turn.apply((0, 0, 1)), atol=0.02)
        np.testing.assert_array_equal(result.box[0, :3], room[result.instance == 0, :3].min(0))
        assert result.frame.unit == 0.001


def test_missing_colour_is_the_grey_of_preparation(inferencer, known_room):
    (item,) = inferencer.preprocess([known_room[:, :3]])
    assert not item.packed["inputs"]["points"][:, 3:6].any()


def test_a_dense_cloud_is_thinned_and_labels_come_back(inferencer, known_room, clean, monkeypatch):
    monkeypatch.setattr(conditioning, "THIN_FROM", 100_000)
    dense = np.tile(known_room, (6, 1))
    dense[:, :3] += np.random.default_rng(0).normal(0, 0.0005, (len(dense), 3))
    (item,) = inferencer.preprocess([dense])
    assert len(item.packed["inputs"]["points"]) < 1.5 * len(known_room)
    assert_alike(clean, inferencer.forward(item), slice(len(known_room)), iou=0.6, share=0.6)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("count", "size"),
    [(1, 1), (2, 1), (3, 0), (40, 0.01), (300, 5), (5000, (4, 4, 0)), (500, (30, 0, 0))],
    ids=["one", "two", "all alike", "tiny", "sparse", "flat", "a line"],
)
def test_flat_and_tiny_clouds_get_a_result(inferencer, tmp_path, count, size):
    xyz = np.random.default_rng(0).random((count, 3)) * size
    result = segment(inferencer, xyz, out_dir=tmp_path, masks=True)
    assert result.instance.shape == (count,) and result.masks.shape == (len(result), count)
    assert set(result.instance) - {-1} == set(range(len(result)))


@pytest.mark.parametrize(
    ("scan", "options", "message"),
    [
        (np.zeros((0, 3)), {}, "input 0: "),
        (np.zeros((5, 2)), {}, r"input 0: .*shape \(5, 2\)"),
        (np.full((5, 3), np.nan), {}, "input 0: no point has a finite"),
        (np.eye(3), dict(unit="furlong"), "--unit furlong"),
        (np.eye(3), dict(up=(0, 0, 0)), "--up"),
        (np.eye(3) * 9000, dict(unit="m"), "over the limit of 5,000 m"),
        (np.eye(3), dict(png=True), "out_dir"),
        (np.eye(3), dict(score_thr=30), "from 0 to 1"),
        (np.zeros((2, 5, 3)), {}, "input 0: give a batch as a list"),
        (dict(points=np.eye(3), rgb=np.eye(2)), {}, "input 0: colours have shape"),
        (Scan(np.eye(3), np.eye(3)), {}, "input 0: its colours are float64"),
        ("absent.ply", {}, "absent.ply: no such file"),
    ],
)
def test_bad_input_is_named(inferencer, scan, options, message):
    with pytest.raises(InputError, match=message):
        inferencer(scan, **options)


def test_a_floor_has_the_objects_of_its_rooms(inferencer, known_room, clean):
    step = np.ptp(known_room[:, :2], axis=0) + 0.3
    floor = np.concatenate([known_room + np.r_[step * at, 0, 0, 0, 0] for at in np.ndindex(3, 3)])
    result = segment(inferencer, floor)
    assert len(result) > 5 * len(clean) and np.ptp(result.box.reshape(-1, 2, 3), axis=1).max() < 9


REAL = {
    "3rscan_part.npy": None,
    "room_scan1.pcd": None,
    "sunrgbd_000017.bin": None,
    "phone_chair.obj": (0, 1, 0),
    "phone_empty_room.glb": (0, 1, 0),
    "office1.pcd": (0, -1, 0),
    "copyroom": (0, -0.8, -0.6),
}


@pytest.mark.filterwarnings("ignore:.*took --up")
@pytest.mark.parametrize("name", REAL)
def test_real_scans(inferencer, real_data, tmp_path, name):
    path, up = real_data / "scans" / name, REAL[name]
    result = segment(inferencer, path, score_thr=0.01, out_dir=tmp_path)
    assert len(result) and np.dot(result.frame.up, up or (0, 0, 1)) > 0.99
