"""Finding users' labelled scans."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from msta3d.fileio.folders import is_scan, visible, walk
from msta3d.fileio.readers.pointcept import is_part, is_scene
from msta3d.fileio.results import is_edited, is_output, result_arrays
from msta3d.preparation.folder import INSTANCE, POINTS, SEMANTIC, Folder, digest


@dataclass(frozen=True)
class Origin:
    """Where a scene is.

    Attributes:
        path: Its file or room folder, relative to the source.
        files: What it is read from.
        form: "cloud", "objects" (a file each), "pointcept", "prepared" (points and both masks) or
            "edited" (a result's arrays).
    """

    path: Path
    files: list[Path]
    form: str

    @property
    def stem(self) -> str:
        """The path without the file's suffix."""
        is_folder = self.form in ("objects", "pointcept")
        return (self.path if is_folder else self.path.with_suffix("")).as_posix()


@dataclass
class Found:
    """What a source holds.

    Attributes:
        scenes: By name.
        results: The files of our results that are no scene.
        others: The files that are no scans.
    """

    scenes: dict[str, Origin] = field(default_factory=dict)
    results: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)


def find_scenes(source: Path, per_object: bool, with_results: bool) -> Found:
    """Search a folder at any depth. `with_results`, the clouds of our results are scenes too."""
    found, origins = Found(), []
    if (source / SEMANTIC).is_dir() and (source / INSTANCE).is_dir():
        for file in visible(source / POINTS, "*.bin"):
            files = [Folder(source).file(part, file.stem) for part in (POINTS, SEMANTIC, INSTANCE)]
            origins.append(Origin(Path(file.name), files, "prepared"))
    for here, folders, paths in () if origins else walk(source):
        if Folder(here).is_marked:
            folders.clear()
            continue
        room = Path(source.name) if here == source else here.relative_to(source)
        if is_scene(here):
            origins.append(Origin(room, [here], "pointcept"))
            paths = [path for path in paths if not is_part(path)]
        # A result's files for single objects only repeat its cloud.
        stems = {path.stem for path in paths if path.suffix == ".npz" and result_arrays(path)}
        folders[:] = [name for name in folders if name not in {f"{s}_objects" for s in stems}]
        objects = next((visible(here / f) for f in folders if f.lower() == "annotations"), [])
        if annotated := any(map(is_scan, objects)):
            folders.clear()
            paths = [path for path in paths if not is_scan(path)] + objects
        files, is_room = [], annotated or per_object
        for path in paths:
            if not is_scan(path):
                found.others += [path] if path.stem not in stems else []
            elif is_edited(path):
                origins.append(Origin(path.relative_to(source), [path], "edited"))
            elif is_output(path) and is_edited(path.with_suffix(".npz")):
                continue  # Its clouds do not tell what was confirmed.
            elif not is_output(path) or (with_results and _is_usable(path, is_room)):
                files.append(path)
            else:
                found.results.append(path)
        if files and is_room:
            origins.append(Origin(room, files, "objects"))
        else:
            origins += [Origin(file.relative_to(source), [file], "cloud") for file in files]
    found.scenes = _by_name(origins)
    return found


def _is_usable(output: Path, as_object: bool) -> bool:
    """Tell whether a file that we wrote can be a scene, or else one object of a scene."""
    if output.suffix in (".npz", ".glb") or output.name.endswith(
        ("_empty_room.ply", "_furniture.ply")
    ):
        return False
    return not (as_object and result_arrays(output))


def _by_name(origins: list[Origin]) -> dict[str, Origin]:
    # Names must differ even where the file system ignores case.
    names = [origin.stem.replace("/", "_") for origin in origins]
    uses = Counter(name.casefold() for name in names)
    scenes = {}
    for name, origin in zip(names, origins, strict=True):
        if uses[name.casefold()] > 1:
            name += f"{origin.path.suffix.replace('.', '_')}_{digest(bytes(origin.path))[:6]}"
        scenes[name] = origin
    return scenes
