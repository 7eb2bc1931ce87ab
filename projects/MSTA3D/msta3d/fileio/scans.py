from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from msta3d.fileio.readers.options import ReadOptions
from msta3d.fileio.readers.pointcept import is_part, is_scene
from msta3d.structures.errors import InputError
from msta3d.structures.limits import check_bytes, check_points
from msta3d.structures.scan import Scan

# The module of `readers` for each suffix. It is imported on use, with its library.
_READERS = {
    ".bin": "arrays",
    ".csv": "text",
    ".e57": "e57",
    ".glb": "gltf",
    ".gltf": "gltf",
    ".las": "las",
    ".laz": "las",
    ".npy": "arrays",
    ".npz": "arrays",
    ".obj": "obj",
    ".pcd": "pcd",
    ".ply": "ply",
    ".pts": "text",
    ".tsv": "text",
    ".txt": "text",
    ".xyz": "text",
}
SUFFIXES = tuple(_READERS)


def read_scan(
    path: str | Path,
    *,
    columns: Sequence[str] | None = None,
    skip_bad_rows: bool = False,
    keep_colours: bool = False,
) -> Scan:
    """Read a point cloud or mesh, in the format that its suffix names.

    Args:
        path: A file with one of `SUFFIXES`, in any case, or the folder of a Pointcept scene.
        columns: A name for each column of a text file, a plain array or a `.bin` file, such as
            x y z r g b label; `_` drops a column. Other formats carry their own names.
        skip_bad_rows: Leave out a text file's unreadable lines, with a warning, instead of
            refusing the file.
        keep_colours: Where the scale of the colours is judged from their values (text, arrays
            and PLY), also keep those values among the fields.

    Returns:
        The file's vertices or records, in file order. There is at least one.

    Raises:
        InputError: The file is missing, empty, cut short, too large or not understood.
    """
    path = Path(path)
    suffix = ".npy" if (scene := is_scene(path)) else path.suffix.lower()
    if not (scene or path.is_file()):
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    if suffix not in _READERS:
        kind = f"the format '{path.suffix}'" if suffix else "a file without a suffix"
        raise InputError(f"{path}: {kind} is not supported; use one of {' '.join(SUFFIXES)}")
    if path.stem in ("color", "normal") and is_part(path):  # They have the shape of points.
        raise InputError(f"{path}: it is one array of a Pointcept scene; give its folder")
    module = "pointcept" if scene else _READERS[suffix]
    try:
        reader = import_module(f"msta3d.fileio.readers.{module}")
    except ModuleNotFoundError as error:
        raise InputError(
            f"{path}: reading {suffix} needs the package {error.name}, which is not installed; "
            "install it, or convert the scan to PLY"
        ) from error
    try:
        if not (scene or path.stat().st_size):
            raise InputError("the file is empty")
        check_bytes(path.stat().st_size)
        scan = reader.read(path, ReadOptions(columns, skip_bad_rows, keep_colours))
        if not len(scan):
            raise InputError("the file holds no points")
        check_points(len(scan))
    except Exception as error:  # Each library fails on a damaged file in ways of its own.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        if not isinstance(error, InputError | MemoryError | PermissionError | Warning):
            cause = f"damaged, cut short or not {suffix[1:].upper()} ({cause:.200})"
        raise InputError(f"{path}: {cause}") from error
    return scan
