"""Photos with their cameras: ScanNet's exports, and nerfstudio's `transforms.json`."""

import json
import os
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from msta3d.fileio.folders import visible
from msta3d.fileio.images import PHOTO_SUFFIXES, photo_size, read_photo, read_values
from msta3d.fileio.text import read_text, reading
from msta3d.structures.errors import InputError
from msta3d.structures.views import Camera, View

_INTRINSICS = (
    "intrinsic/intrinsic_color.txt",
    "intrinsic_color.txt",
    "intrinsics_color.txt",
    "intrinsic.txt",
    "intrinsics.txt",
)
_PINHOLES = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL")
_DISTORTION = ("k1", "k2", "k3", "k4", "p1", "p2")
_SUFFIXES = ("", *PHOTO_SUFFIXES, *map(str.upper, PHOTO_SUFFIXES))
_FROM_OPENGL = np.diag([1.0, -1, -1, 1])


def read_views(path: str | os.PathLike) -> list[View]:
    """Read the cameras of a folder of photos, or of a `transforms.json`.

    Poses stay in the frame and unit of their files. One that is not finite, which marks lost
    tracking, is left out with a warning.

    Raises:
        InputError: A file is missing or not understood, or no pose is finite.
    """
    path = Path(os.path.expanduser(path))
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if (path / "transforms.json").is_file():
        path /= "transforms.json"
    frames = list(_scannet(path) if path.is_dir() else _transforms(path))
    views = [make(pose) for pose, make in frames if np.isfinite(pose).all()]
    if not views:
        raise InputError(f"{path}: {'no pose is finite' if frames else 'it holds no posed photo'}")
    if lost := len(frames) - len(views):
        message = f"left out {lost} of {len(frames)} photos, whose poses are not finite"
        warnings.warn(f"{path}: {message}", stacklevel=1)
    return views


def _scannet(folder: Path) -> Iterator[tuple[np.ndarray, Callable]]:
    """Yield each pose, and what makes a view of it: from subfolders, or all from one folder."""
    if not (file := next((folder / n for n in _INTRINSICS if (folder / n).is_file()), None)):
        raise InputError(f"{folder}: it holds no transforms.json, {' or '.join(_INTRINSICS)}")
    lens = _lens(file)
    own = file.with_name(file.name.replace("color", "depth"))
    depth_lens = _lens(own) if own != file and own.is_file() else None
    flat = not (folder / "pose").is_dir()
    poses, colours, depths = (folder / ("" if flat else n) for n in ("pose", "color", "depth"))
    images: dict[str, list[Path]] = {}
    for image in visible(colours):
        if image.suffix.lower() in PHOTO_SUFFIXES:
            images.setdefault(image.stem, []).append(image)
    numbered = (pose for pose in visible(poses, "*.txt") if pose.stem[-1].isdigit())
    for pose in sorted(numbered, key=lambda pose: (len(pose.stem), pose.stem)):
        # In one folder, a PNG file beside another image is its depth.
        found = sorted(images.get(pose.stem, []), key=lambda image: image.suffix.lower() == ".png")
        photo = found[0] if found else colours / f"{pose.stem}.jpg"
        depth = depths / f"{pose.stem}.png"
        given = depth if depth != photo and depth.is_file() else None
        yield (
            _matrix(pose),
            partial(_view, pose, photo, lens, None, given, 1e-3, depth_lens, None, None),
        )


def _transforms(file: Path) -> Iterator[tuple[np.ndarray, Callable]]:
    """As `_scannet`. A frame's settings replace those at the top of the file."""
    with reading(file):
        top = json.loads(read_text(file))
    try:
        for frame in top["frames"]:
            yield _frame(file, top | frame)
    except KeyError as error:
        raise InputError(f"{file}: {error} is missing") from error
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{file}: damaged, or not a transforms.json ({error})") from error


def _frame(file: Path, frame: dict) -> tuple[np.ndarray, Callable]:
    def find(key: str) -> Path:
        path = file.parent / frame[key].replace("\\", "/")  # Some apps leave the suffix out.
        others = (Path(f"{path}{suffix}") for suffix in _SUFFIXES)
        return next(filter(Path.is_file, others), path)

    model = frame.get("camera_model", "OPENCV_FISHEYE" if frame.get("is_fisheye") else "OPENCV")
    if model not in (*_PINHOLES, "OPENCV_FISHEYE"):
        raise InputError(f"{file}: the camera model {model} is not supported")
    terms = ("k1", "k2", "p1", "p2", "k3") if model in _PINHOLES else ("k1", "k2", "k3", "k4")
    frame.update(zip(_DISTORTION, frame.get("distortion_params", ()), strict=False))
    bend = np.array([frame.get(term, 0) for term in terms], float)
    photo = find("file_path")
    size = (int(frame["w"]), int(frame["h"])) if "w" in frame else photo_size(photo)
    if "fl_x" not in frame and "camera_angle_x" in frame:
        frame["fl_x"] = size[0] / 2 / np.tan(frame["camera_angle_x"] / 2)
    centre = frame.get("cx", size[0] / 2), frame.get("cy", size[1] / 2)
    lens = np.array([frame["fl_x"], frame.get("fl_y", frame["fl_x"]), *centre], float)
    if not np.isfinite([*lens, *bend]).all():
        raise InputError(f"{file}: a focal length, centre or distortion is not a number")
    key = next((key for key in ("depth_file_path", "depth_path") if frame.get(key)), None)
    depth, unit = find(key) if key else None, float(frame.get("integer_depth_scale", 1e-3))
    if np.isfinite(pose := _square(frame["transform_matrix"])).all():
        pose = pose @ _FROM_OPENGL
    # nerfstudio turns COLMAP's world. Its own cloud is turned too, but COLMAP's clouds are not.
    applied = frame.get("applied_transform")
    back = np.linalg.inv(_square(applied)) if applied else None
    bent = bend if bend.any() or model not in _PINHOLES else None
    return pose, partial(_view, file, photo, lens, size, depth, unit, None, bent, back)


def _view(
    source: Path,
    photo: Path,
    lens: np.ndarray,
    stated_size: tuple[int, int] | None,
    depth: Path | None,
    depth_unit: float,
    depth_lens: np.ndarray | None,
    distortion: np.ndarray | None,
    back: np.ndarray | None,
    pose: np.ndarray,
) -> View:
    """Check one frame, whose pose the file `source` holds. `back` leads to another frame."""
    if depth and not depth.is_file():
        raise InputError(f"{depth}: no such file")
    turn = pose[:3, :3] if pose.shape == (4, 4) else np.zeros((3, 3))
    scale = np.cbrt(np.linalg.det(turn))
    if scale <= 0 or not np.allclose(turn.T @ turn / scale**2, np.eye(3), atol=0.02):
        raise InputError(f"{source}: the pose of {photo.name} is no 4 x 4 rotation and translation")
    if pose[3, :3].any():
        raise InputError(f"{source}: the pose's last row is not 0 0 0 1; is it transposed?")
    # Most tools pose the pixels as they are stored, and some the photo as its EXIF tag turns it.
    for upright in (False, True):
        if _fits(lens, size := photo_size(photo, upright), stated_size):
            break
    else:
        raise _misfit(photo, size, lens)
    camera = Camera(lens, pose / (scale, scale, scale, 1), stated_size or size).resized(size)
    return View(
        camera,
        partial(_photo, photo, upright, camera, distortion),
        partial(_depth, depth, depth_unit, camera, depth_lens, distortion) if depth else None,
        (photo, depth) if depth else (photo,),
        None if back is None else back @ camera.pose,
    )


def _fits(lens: np.ndarray, size: tuple[int, int], stated: tuple[int, int] | None = None) -> bool:
    """Tell whether intrinsics, which are for the size `stated` if given, can be an image's."""
    stated = stated or size
    centred = min(stated) > 0 and (np.abs(lens[2:] / stated - 0.5) < 0.15).all()
    same_shape = abs(size[0] * stated[1] - size[1] * stated[0]) < 0.02 * size[0] * stated[1]
    return bool(centred and same_shape and 0 < lens[:2].min() <= lens[:2].max() < np.inf)


def _misfit(image: Path, size: tuple[int, int], lens: np.ndarray) -> InputError:
    return InputError(
        f"{image}: its {size[0]} x {size[1]} pixels do not fit the intrinsics "
        f"{lens.round(1).tolist()}; was it resized or turned?"
    )


def _photo(
    path: Path, upright: bool, camera: Camera, distortion: np.ndarray | None, share: float = 1
) -> np.ndarray:
    image = read_photo(path, upright, share)
    if distortion is None:
        return image
    camera = camera.resized((image.shape[1], image.shape[0]))
    return _remap(image, camera.intrinsics, camera, distortion, cv2.INTER_LINEAR)


def _depth(
    path: Path, unit: float, camera: Camera, lens: np.ndarray | None, distortion: np.ndarray | None
) -> np.ndarray:
    """Return metres on the colour camera's rays. Whole numbers count `unit`, others metres."""
    try:
        values = np.load(path, "r").squeeze() if path.suffix == ".npy" else read_values(path)
        height, width = values.shape
    except InputError:
        raise
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: damaged, or not a depth image ({error})") from error
    if lens is not None and not _fits(lens, (width, height)):
        raise _misfit(path, (width, height), lens)
    camera, depth = camera.resized((width, height)), np.array(values, np.float32)
    depth = np.nan_to_num(depth, posinf=0) if values.dtype.kind == "f" else depth * unit
    if lens is None and distortion is None:
        return depth
    return _remap(depth, camera.intrinsics if lens is None else lens, camera, distortion)


def _remap(
    image: np.ndarray,
    lens: np.ndarray,
    camera: Camera,
    distortion: np.ndarray | None,
    method: int = cv2.INTER_NEAREST,
) -> np.ndarray:
    """Return an image that `lens` took as the pinhole `camera` would have taken it."""
    old, new = (
        np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]])
        for fx, fy, cx, cy in (lens, camera.intrinsics)
    )
    terms = np.zeros(5) if distortion is None else distortion
    model = cv2.fisheye if len(terms) == 4 else cv2
    x, y = model.initUndistortRectifyMap(old, terms, np.eye(3), new, camera.size, cv2.CV_32FC1)
    return cv2.remap(image, x, y, method)


def _lens(file: Path) -> np.ndarray:
    """Read a matrix whose pixels have their centres at whole numbers."""
    matrix = _matrix(file)
    return np.array([matrix[0, 0], matrix[1, 1], matrix[0, 2] + 0.5, matrix[1, 2] + 0.5])


def _matrix(file: Path) -> np.ndarray:
    """Read 3 x 3, 3 x 4 or 4 x 4 numbers, however they are spread over lines."""
    with reading(file):
        text = re.sub(r"(?i)1\.#(IN[FD]|QNAN)\d*", "nan", read_text(file))  # As Windows prints it.
        values = np.array(re.sub(r"[,;\[\]]|#.*", " ", text).split(), float)
        if len(values) not in (9, 12, 16):
            raise InputError(
                f"{len(values)} numbers are no matrix of 9, 12 or 16 (with decimal points)"
            )
    return values.reshape(3, 3) if len(values) == 9 else _square(values)


def _square(values: np.ndarray | list) -> np.ndarray:
    """Return 3 x 4 or 4 x 4 numbers as (4, 4)."""
    matrix, rows = np.eye(4), np.array(values, float).reshape(-1, 4)
    matrix[: max(len(rows), 3)] = rows
    return matrix
