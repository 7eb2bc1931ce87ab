import json

import numpy as np
import pytest
from PIL import Image

from msta3d.fileio.posed_photos import read_views
from msta3d.structures.errors import InputError

POSE = np.array([[0.0, 0, 1, 4], [-1, 0, 0, 5], [0, -1, 0, 6], [0, 0, 0, 1]])
LENS = np.array([[50, 0, 39.5, 0], [0, 50, 29.5, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
DEPTH = np.tile(np.arange(40, dtype=np.uint16) * 100, (30, 1))


def export(folder, subfolders=("color", "depth", "pose"), lens="intrinsic/intrinsic_color.txt"):
    colour, depth, pose = (folder / name for name in subfolders)
    for path in (colour, depth, pose, (folder / lens).parent):
        path.mkdir(exist_ok=True)
    np.savetxt(folder / lens, LENS)
    for frame in (10, 2):
        Image.new("RGB", (80, 60), (frame,) * 3).save(colour / f"{frame}.jpg")
        Image.fromarray(DEPTH).save(depth / f"{frame}.png")
        np.savetxt(pose / f"{frame}.txt", POSE)


def transforms(folder, **top):
    frame = dict(file_path="color\\2.jpg", depth_file_path="depth/2.png")
    frame["transform_matrix"] = (POSE * (1, -1, -1, 1)).tolist()
    settings = dict(w=160, h=120, fl_x=100, cx=80, cy=60, frames=[frame]) | top
    (folder / "transforms.json").write_text(json.dumps(settings))


@pytest.mark.parametrize("layout", ["scannet", "mmdet3d", "nerfstudio"])
def test_every_layout_gives_the_same_view(tmp_path, layout):
    export(tmp_path, *[("", "", ""), "intrinsic.txt"] * (layout == "mmdet3d"))
    if layout == "nerfstudio":
        transforms(tmp_path)
    view = read_views(tmp_path)[0]
    assert view.camera.intrinsics.tolist() == [50, 50, 40, 30] and view.camera.size == (80, 60)
    np.testing.assert_allclose(view.camera.pose, POSE)
    np.testing.assert_allclose(view.depth(), DEPTH / 1000, rtol=1e-6)
    assert view.image().shape == (60, 80, 3) and (view.image() == 2).all()


def test_depth_is_brought_onto_the_rays_of_the_pinhole_camera(tmp_path):
    export(tmp_path)
    np.savetxt(
        tmp_path / "intrinsic/intrinsic_depth.txt", [[25, 0, 22.5], [0, 25, 14.5], [0, 0, 1]]
    )
    assert read_views(tmp_path)[0].depth()[15, 10] == pytest.approx(1.3)
    x = 17.5 / 25  # The ray of column 37.
    for model, bent in dict(OPENCV=x * (1 - 0.3 * x**2), OPENCV_FISHEYE=0.542).items():
        transforms(tmp_path, camera_model=model, k1=-0.3)
        assert read_views(tmp_path)[0].depth()[15, 37] == pytest.approx(int(20 + 25 * bent) / 10)


def test_distortion_may_be_one_list(tmp_path):
    export(tmp_path)
    depths = []
    for terms in (dict(k1=-0.3, p2=0.1), dict(distortion_params=[-0.3, 0, 0, 0, 0, 0.1]), {}):
        transforms(tmp_path, **terms)
        depths.append(read_views(tmp_path)[0].depth())
    assert (depths[0] == depths[1]).all() and (depths[0] != depths[2]).any()


@pytest.mark.parametrize("size, red", [((80, 60), (0, 0)), ((60, 80), (0, -1))])
def test_a_photo_lies_as_its_own_intrinsics_say_whatever_its_exif_tag(tmp_path, size, red):
    image, exif = Image.new("RGB", (80, 60)), Image.Exif()
    image.paste("red", (0, 0, 16, 16))
    exif[274] = 6  # Turned by a quarter.
    image.save(tmp_path / "IMG.JPG", exif=exif)
    frame = dict(file_path="./IMG", transform_matrix=POSE.tolist(), w=size[0], h=size[1])
    transforms(tmp_path, frames=[frame | dict(cx=size[0] / 2, cy=size[1] / 2)])
    (view,) = read_views(tmp_path)
    for share in (1, 0.5):
        pixels = view.image(share)
        assert pixels.shape[1::-1] == (share * size[0], share * size[1]) and pixels[red][0] > 200


def test_depth_that_was_resized_without_its_intrinsics_is_refused(tmp_path):
    export(tmp_path)
    np.savetxt(tmp_path / "intrinsic/intrinsic_depth.txt", LENS)
    with pytest.raises(InputError, match=r"2\.png: its 40 x 30 pixels .* resized"):
        read_views(tmp_path)[0].depth()


def test_lost_poses_are_left_out(tmp_path):
    export(tmp_path)
    (tmp_path / "pose/2.txt").write_text("-1.#INF -inf nan -inf\n" * 4)
    with pytest.warns(UserWarning, match="1 of 2 photos"):
        (view,) = read_views(tmp_path)
    assert view.files[0].name == "10.jpg"
    (tmp_path / "pose/10.txt").unlink()
    with pytest.raises(InputError, match="no pose is finite"):
        read_views(tmp_path)


@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda f: (f / "color/2.jpg").unlink(), r"2\.jpg: No such file"),
        (lambda f: (f / "color/2.jpg").write_text("text"), r"2\.jpg: damaged"),
        (lambda f: Image.new("RGB", (40, 30)).save(f / "color/2.jpg"), "resized"),
        (lambda f: np.savetxt(f / "pose/2.txt", POSE.T), "transposed"),
        (lambda f: np.savetxt(f / "pose/2.txt", POSE * (1, -1, 1, 1)), "no 4 x 4 rotation"),
        (lambda f: (f / "pose/2.txt").write_text("1 2"), r"2\.txt: .*matrix"),
        (lambda f: (f / "pose/2.txt").write_text("1 2", "utf-16"), r"2\.txt: .*UTF-8"),
        (lambda f: (f / "transforms.json").write_text("{}", "utf-16"), r"json: .*UTF-8"),
        (lambda f: transforms(f, camera_model="EQUIRECTANGULAR"), "not supported"),
        (lambda f: transforms(f, fl_x=None), "focal length.* is not a number"),
        (lambda f: transforms(f, frames=[{}]), "'file_path' is missing"),
        (lambda f: transforms(f, w=120, h=160, cx=60, cy=80), "turned"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, spoil, cause):
    export(tmp_path)
    spoil(tmp_path)
    with pytest.raises(InputError, match=cause):
        read_views(tmp_path)
