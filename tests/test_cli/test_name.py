import json
from pathlib import Path

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from PIL import Image
from plyfile import PlyData
from scipy.spatial.transform import Rotation

from msta3d.apis.search import search_result
from msta3d.cli.main import main
from msta3d.fileio.results import read_result
from msta3d.geometry.conditioning import condition
from msta3d.geometry.given_objects import carry_objects, objects_from_ids
from msta3d.models.catseg.encoder import ImageTextEncoder
from msta3d.rendering.splatting import fit_surfels, render, with_holes_filled
from msta3d.rendering.viewpoints import aim
from msta3d.structures.scan import Scan

pytestmark = pytest.mark.usefixtures("text_cache")

COLOURS = dict(red=(230, 20, 20), green=(20, 230, 20), blue=(20, 20, 230))
IDS = (7, 0, 300)


@pytest.fixture
def run(encoders, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, *more, fails=False):
        arguments = [*line.split(), *more, "--encoder", encoders["siglip"]]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == fails, result.output
        return result

    return run


@pytest.fixture
def by_colour(monkeypatch):
    """Makes the encoder know colours, so that names have a right answer. Returns its batches."""
    batches, axes = [], torch.eye(16)

    def images(self, images, masks):
        batches.append(images)
        vectors = []
        for image, mask in zip(images, masks, strict=True):
            mask = torch.nn.functional.interpolate(mask[None, None], image.shape[1:])[0]
            vectors.append(axes[(image * mask).sum((1, 2)).argmax()])
        self.scale = 20
        return torch.stack(vectors)

    def names(self, names, template=None):
        self.scale = 20
        return axes[[[*COLOURS, name].index(name) for name in names]]

    monkeypatch.setattr(ImageTextEncoder, "encode_images", images)
    monkeypatch.setattr(ImageTextEncoder, "encode_names", names)
    return batches


@pytest.fixture
def room(tmp_path):
    """Three coloured balls on a chequered floor; the last is far from the others."""
    rng = np.random.default_rng(0)
    floor = rng.random((6000, 3)) * (7, 3, 0)
    balls = rng.normal(size=(1500, 3))
    balls *= 0.3 / np.linalg.norm(balls, axis=1, keepdims=True)
    balls += np.repeat([(1, 1, 0.3), (1, 2, 0.3), (6, 1.5, 0.3)], 500, 0)
    grey = (60 + 140 * ((floor // 0.4).sum(1) % 2))[:, None].repeat(3, 1)
    xyz = np.r_[floor, balls, [[np.nan] * 3]]
    rgb = np.r_[grey, np.repeat(list(COLOURS.values()), 500, 0), [[0] * 3]].astype(np.uint8)
    instance = np.repeat([-1, *IDS, 9], [6000, 500, 500, 500, 1])
    np.savez(tmp_path / "room.npz", xyz=xyz, rgb=rgb)
    np.savez(tmp_path / "ids.npz", instance=instance)
    return xyz, rgb, instance


def names_in(path):
    objects = json.loads(Path(path).read_text())["objects"]
    return {entry["id"]: entry["class"] for entry in objects}


def test_given_objects_keep_their_ids_and_get_their_names(run, room, by_colour):
    run("name room.npz --objects ids.npz --names blue,red,green --out out --object-files --png")
    assert names_in("out/room.json") == {0: "green", 7: "red", 9: None, 300: "blue"}
    result = read_result("out/room.npz")
    np.testing.assert_array_equal(result["instance"], room[2])
    assert result["classes"] == ("blue", "red", "green")
    assert result["label"][[7, 0, 300, 9, 1]].tolist() == [1, 2, 0, -1, -1]
    np.testing.assert_allclose(result["box"][300], [5.7, 1.2, 0, 6.3, 1.8, 0.6], atol=0.02)
    vertex = PlyData.read("out/room.ply", mmap=False)["vertex"]
    np.testing.assert_array_equal(vertex["scalar_instance"], room[2])
    assert (vertex["scalar_label"][room[2] == 7] == 1).all()
    files = {path.stem for path in Path("out/room_objects").iterdir()}
    assert files == {"000_green", "007_red", "009_unnamed", "300_blue"}


def test_new_names_and_searches_look_at_no_picture(run, room, by_colour):
    run("name room.npz --objects ids.npz --names red --out out")
    assert names_in("out/room.json") == {0: None, 7: "red", 9: None, 300: None}  # No name fits.
    by_colour.clear()
    run("name room.npz --objects ids.npz --names blue,green --out out")
    assert names_in("out/room.json") == {0: "green", 7: None, 9: None, 300: "blue"}
    for suffix in ("npz", "ply"):  # The second has a colour for each id, and not the scan's.
        run(f"name out/room.{suffix} --names green,red --out again")
        assert names_in("again/room.json") == {0: "green", 7: "red", 9: None, 300: None}
    run("name out/room.json --names red --out out")
    assert names_in("out/room.json")[0] == "green" and names_in("out/room_named.json")[7] == "red"
    hits = json.loads(run("search out/room.npz red --json").stdout)
    assert [(hit["id"], round(hit["similarity"])) for hit in hits] == [(7, 1), (0, 0), (300, 0)]
    assert "300" in run("search out/room.json blue --top 1").stdout and not by_colour

    np.savez("room.npz", xyz=room[0] + 1, rgb=room[1][:, ::-1])
    assert "has changed" in run("name out/room.npz --names red", fails=True).output
    run("name room.npz --objects ids.npz --names blue,red --out out")
    assert names_in("out/room.json")[7] == "blue"


@pytest.mark.parametrize("none, first", [(0, 1), (2**16 - 1, 0)])
def test_an_unsigned_id_for_no_object_gets_no_name(run, room, by_colour, none, first):
    ids = np.repeat([none, first, 2, 3, none], [6000, 500, 500, 500, 1]).astype(np.uint16)
    ids[6000:7500:10] = none
    np.savez("ids.npz", instance=ids)
    with pytest.warns(UserWarning, match=f"id {none} lies all over"):
        run("name room.npz --objects ids.npz --names blue,red,green --out out")
    assert names_in("out/room.json") == {none: None, first: "red", 2: "green", 3: "blue"}
    np.testing.assert_array_equal(read_result("out/room.npz")["instance"], ids)


def test_a_floor_of_four_corners_is_no_part_of_what_stands_on_it():
    floor, panel = [(0, 0, 0), (4, 0, 0), (4, 4, 0), (0, 4, 0)], [(2, 1, 0), (2, 3, 0), (2, 2, 2)]
    scan = Scan(np.array(floor + panel, float), faces=np.array([(0, 1, 2), (0, 2, 3), (4, 5, 6)]))
    points = condition(scan, "", "m", "z")
    carried = carry_objects(objects_from_ids(scan, np.repeat([-1, 5], [4, 3])), points)
    assert (carried == (points.frame.to_file(points.xyz)[:, 2] > 1e-6) - 1).mean() > 0.99


@pytest.mark.parametrize("with_depth", [False, True])
def test_photos_name_what_they_see_in_the_file_s_own_frame(run, room, by_colour, with_depth):
    xyz, rgb, instance = (values[:-1] for values in room)
    camera = aim(xyz[np.isin(instance, IDS[:2])], 0.1, 120, 1.5, 0.6)
    depth, layer, _ = render(fit_surfels(xyz, rgb, instance), camera)
    # The photo has the balls in other colours than the scan, so their names can only come from it.
    Image.fromarray(with_holes_filled(layer)[..., ::-1].clip(0, 255).astype(np.uint8)).save("0.png")
    Image.fromarray(np.nan_to_num(1000 * depth, posinf=0).astype(np.uint16)).save("depth.png")
    # In centimetres, with y up, far from the origin.
    turn, pose = Rotation.from_euler("x", -90, degrees=True).as_matrix(), camera.pose.copy()
    pose[:3] = turn @ pose[:3] * (1, -1, -1, 100) + (0, 0, 0, 1e6)
    np.savez("room.npz", xyz=100 * room[0] @ turn.T + 1e6, rgb=room[1])
    frame = dict(file_path="0", transform_matrix=pose.tolist())
    frame.update({"depth_file_path": "depth.png"} if with_depth else {})
    Path("transforms.json").write_text(json.dumps(dict(fl_x=camera.intrinsics[0], frames=[frame])))
    line = (
        "name room.npz --objects ids.npz --names red,green,blue --photos . --unit cm --up y --out o"
    )
    run(line)
    assert names_in("o/room.json") == {0: "green", 7: "blue", 9: None, 300: None}

    # nerfstudio has turned the poses. The cloud is COLMAP's, and then nerfstudio's own.
    applied = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
    for number, stored in enumerate((applied @ pose, pose)):
        top = dict(fl_x=camera.intrinsics[0], applied_transform=applied[:3].tolist())
        top["frames"] = [frame | dict(transform_matrix=stored.tolist())]
        Path("transforms.json").write_text(json.dumps(top))
        run(f"{line}{number}")
        assert names_in(f"o{number}/room.json") == names_in("o/room.json")

    np.savez(
        "room.npz", xyz=100 * (room[0] + np.array([0.2, 0.4, -0.5])) @ turn.T + 1e6, rgb=room[1]
    )
    assert "do not line up" in run(line, fails=True).output


def test_a_scan_is_segmented_and_named_by_either_namer(run, fitted, known_room):
    checkpoint = str(fitted[1])
    np.save("room.npy", np.r_[known_room, [[np.nan] * 3 + [0] * 3]])
    line = "name room.npy --names rug,ball --masks --views 1 --out out --checkpoint"
    run(line, checkpoint)
    crops = read_result("out/room.npz")
    run(line, checkpoint, "--namer", "dense")
    dense = read_result("out/room.npz")
    assert crops["masks"].shape == (len(crops["label"]), len(known_room) + 1) and len(
        crops["label"]
    )
    np.testing.assert_allclose(dense["naming"].vectors, crops["naming"].vectors, atol=0.01)
    assert not np.allclose(dense["naming"].probs, crops["naming"].probs, atol=1e-4)
    naming = dense["naming"]
    np.testing.assert_allclose(
        dense["score"], naming.mask_score * naming.probs.max(1) * (naming.label >= 0)
    )
    assert naming.point_label[-1] == -1 and naming.point_label.max() >= 0
    floor = known_room[dense["structure"][:-1] == 1, 2]
    assert len(floor) > len(known_room) / 10 and np.median(floor) < known_room[:, 2].min() + 0.1
    assert dense["ids"].tolist() == [*range(len(dense["label"]))]


def test_without_views_only_known_kinds_are_named_and_searched(run, room, by_colour):
    with pytest.warns(UserWarning, match="only pictures can tell"):
        run("name room.npz --objects ids.npz --names kiln --views 0 --out out")
    objects = json.loads(Path("out/room.json").read_text())["objects"]
    assert [(one["class"], one["seen"]) for one in objects].count((None, True)) == 3
    assert len(json.loads(run("search out/room.npz ball --json").stdout)) == 3 and not by_colour
    with pytest.warns(UserWarning, match="only pictures can tell"):
        search_result("out/room.npz", "kiln")


@pytest.mark.parametrize("black", [False, True])
def test_a_scan_without_colour_or_objects_is_named(run, room, black):
    np.savez("grey.npz", xyz=room[0], **dict(rgb=0 * room[1]) if black else {})
    with pytest.warns(UserWarning, match="no colours"):
        run("name grey.npz --objects ids.npz --names ball --views 1 --out out")
    assert read_result("out/grey.npz")["naming"].seen.tolist() == [True, True, False, True]
    np.savez("ids.npz", instance=np.full(7501, -100))
    assert "0 objects" in run("name room.npz --objects ids.npz --names ball --out out").stdout
    assert "no objects" in run("search out/room.npz ball").stdout


def test_a_photo_is_labelled_upright(run):
    exif = Image.Exif()
    exif[274] = 6  # Turned by a quarter.
    Image.effect_noise((60, 30), 60).save("shot.JPG", exif=exif)
    run("name shot.JPG --names", r"_rug, $\oops{$")
    with np.load("shot_names.npz") as arrays:
        assert arrays["label"].shape == (60, 30) and arrays["classes"][1] == r"$\oops{$"
    assert Image.open("shot_names.png").width > 500

    Image.new("RGB", (20, 10)).save("shot.png")  # Another photo replaces only its own files.
    for name in ("rug", "bin"):
        run(f"name shot.png --names {name}")
    found = {path.name: np.load(path)["classes"][0] for path in Path().glob("*.npz")}
    assert found == {"shot_names.npz": "_rug", "shot_png_names.npz": "bin"}


@pytest.mark.parametrize(
    "line, cause",
    [
        ("name room.npz --names a,A", "twice"),
        ("name room.npz --names ,", "no name"),
        ("name none.jpg --names a", "none.jpg: No such file"),
        ("name none.jpg --names a --views 2", "--views does not go with a photo"),
        ("name room.npz --names a --objects room.npz", "no array `instance`"),
        ("name room.npz --names a --objects short.npz", "2 ids, but the scan has 7,501"),
        ("name room.npz --names a --objects huge.npz", "is over 2,000,000"),
        ("name room.npz --names a --objects ids.npz --masks", "does not go with --objects"),
        ("name room.npz --names a --objects ids.npz --photos none", "none: no such file"),
        ("name room.npz --names a --objects ids.npz --views 13", "--views 13"),
        ("name room.npz --names a --device nowhere", "device nowhere: "),
        ("search plain.npz a", "no vectors"),
        ("name plain.npz --names a", "no vectors"),
    ],
)
def test_bad_input_gets_one_line(run, room, line, cause):
    np.savez("short.npz", instance=[0, 1])
    np.savez("huge.npz", instance=room[2].astype(np.uint32))
    Path("plain.npz").write_bytes((Path(__file__).parents[1] / "stored/result-v1.npz").read_bytes())
    (message,) = run(line, fails=True).output.splitlines()
    assert cause in message
