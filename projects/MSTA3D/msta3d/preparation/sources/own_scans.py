"""Finding and reading users' labelled scans."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from msta3d.fileio.folders import is_scan, visible, walk
from msta3d.fileio.scans import read_scan
from msta3d.preparation.folder import INSTANCE, POINTS, SEMANTIC, Folder, digest
from msta3d.preparation.plan import Scene
from msta3d.preparation.sources.objects import class_of, read_objects
from msta3d.preparation.sources.own_labels import MAX_CLASSES, encode, find_field, is_void, spell
from msta3d.preparation.sources.prepared import read_prepared
from msta3d.structures.errors import InputError, some
from msta3d.structures.frame import Frame
from msta3d.structures.scan import Scan

FAR = 100.0  # Metres. Scans that reach further from the origin are centred.


@dataclass(frozen=True)
class Origin:
    """Where a scene is.

    Attributes:
        path: Its file or room folder, relative to the source.
        files: What it is read from.
        form: "cloud", "objects" (a file each) or "prepared" (points and both masks).
    """

    path: Path
    files: list[Path]
    form: str

    @property
    def stem(self) -> str:
        """The path without the file's suffix."""
        return (self.path if self.form == "objects" else self.path.with_suffix("")).as_posix()


def find_scenes(source: Path, per_object: bool) -> tuple[dict[str, Origin], list[str]]:
    """Search a folder at any depth. Returns the scenes by name, and the files that are none."""
    origins, others = [], []
    if (source / SEMANTIC).is_dir() and (source / INSTANCE).is_dir():
        for file in visible(source / POINTS, "*.bin"):
            files = [Folder(source).file(part, file.stem) for part in (POINTS, SEMANTIC, INSTANCE)]
            origins.append(Origin(Path(file.name), files, "prepared"))
    for here, folders, paths in () if origins else walk(source):
        if Folder(here).is_marked:
            folders.clear()
            continue
        annotations = next((here / f for f in folders if f.lower() == "annotations"), None)
        if annotations and (files := list(filter(is_scan, visible(annotations)))):
            folders.clear()
        else:
            annotations, files = None, list(filter(is_scan, paths))
            others += [path.name for path in paths if not is_scan(path)]
        if files and (annotations or per_object):
            room = Path(source.name) if here == source else here.relative_to(source)
            origins.append(Origin(room, files, "objects"))
        else:
            origins += [Origin(file.relative_to(source), [file], "cloud") for file in files]

    # Names must differ even where the file system ignores case.
    names = [origin.stem.replace("/", "_") for origin in origins]
    uses = Counter(name.casefold() for name in names)
    scenes = {}
    for name, origin in zip(names, origins, strict=True):
        if uses[name.casefold()] > 1:
            name += f"{origin.path.suffix.replace('.', '_')}_{digest(bytes(origin.path))[:6]}"
        scenes[name] = origin
    return scenes, others


@dataclass(frozen=True)
class Reader:
    """Reads scenes as the options of `apis.prepare.prepare_custom` say.

    Attributes:
        only_class: The class of every instance in a file that has no semantic field.
    """

    semantic_field: str | None
    instance_field: str | None
    columns: Sequence[str] | None
    no_instance: Sequence[str]
    only_class: str | None
    scale: float | None

    def survey(self, origin: Origin) -> tuple[dict[str, int], set[str], str]:
        """Return the instances per label, the labels that use instance id 0, and the fields."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # `load` reports them.
            _, labels, codes, ids, members, fields = self._read(origin)
        counts, from_zero = Counter(dict.fromkeys(labels, 0)), set()
        for pair in np.unique(codes * len(ids) + members).tolist():
            label, instance = labels[pair // len(ids)], ids[pair % len(ids)]
            if not is_void(instance, self.no_instance):
                counts[label] += 1
                if instance == "0":
                    from_zero.add(label.casefold())
        return counts, from_zero, fields

    def load(self, origin: Origin, class_ids: dict[str, int]) -> Scene:
        """Return a scene with classes from 1 and 0 for void, given the ids of label keys."""
        scan, labels, codes, ids, members, _ = self._read(origin)
        semantic = np.array([class_ids.get(label.casefold(), 0) for label in labels])[codes]
        real = np.array([not is_void(i, self.no_instance) for i in ids])[members] & (semantic > 0)
        # An id that is used in two classes makes two instances. Labels and ids that differ in
        # spelling alone do not.
        kinds = np.unique([label.casefold() for label in labels], return_inverse=True)[1]
        pairs = kinds[codes] * len(ids) + np.unique(ids, return_inverse=True)[1][members]
        instance = np.where(semantic > 0, -1, 0)
        instance[real] = np.unique(pairs[real], return_inverse=True)[1] + 1

        matrix = Frame(tuple(scan.metres(self.scale)), scan.up or (0, 0, 1)).matrix[:3, :3].T
        scan.xyz = scan.xyz @ matrix
        offset = np.median(scan.xyz, 0).round() * (np.abs(scan.xyz).max() > FAR)
        scan.xyz -= offset
        if (size := np.ptp(scan.xyz, axis=0).max()) > 2 * FAR:
            message = f"it is {size:,.0f} m across; if its unit is not the metre, pass --scale"
            warnings.warn(message, stacklevel=1)
        return Scene(
            scan, semantic, instance, {"offset": offset.tolist(), "matrix": matrix.tolist()}
        )

    def _read(self, origin: Origin) -> tuple[Scan, list, np.ndarray, list, np.ndarray, str]:
        """Return the finite points; labels and instance ids as `encode` does; and their fields."""
        first = origin.files[0]
        if origin.form == "objects":
            scan, codes = read_objects(origin.files, self.columns)
            labels, members = [spell(class_of(file)) for file in origin.files], codes
            ids, fields = [file.name for file in origin.files], "the file names"
        else:
            if origin.form == "prepared":
                parts = [POINTS, SEMANTIC, INSTANCE]
                scan, scan.fields = read_prepared(Folder(first.parents[1]), first.stem, parts)
                del scan.fields[POINTS]
            else:
                scan = read_scan(first, columns=self.columns)
            try:
                labels, codes, ids, members, fields = self._labels(scan)
            except InputError as error:
                raise InputError(f"{first}: {error}") from error
        finite = np.isfinite(scan.xyz).all(1)
        if not finite.any():
            raise InputError(f"{first}: no point is finite")
        rgb, faces = None if scan.rgb is None else scan.rgb[finite], scan.faces
        if faces is not None:
            faces = (finite.cumsum() - 1)[faces[finite[faces].all(1)]]
        return (
            Scan(scan.xyz[finite], rgb, faces, unit=scan.unit, up=scan.up),
            labels,
            codes[finite],
            ids,
            members[finite],
            fields,
        )

    def _labels(self, scan: Scan) -> tuple[list, np.ndarray, list, np.ndarray, str]:
        semantic = find_field(scan.fields, "semantic", self.semantic_field)
        instance = find_field(scan.fields, "instance", self.instance_field)
        if semantic == instance and not self.semantic_field:
            semantic = None
        if not instance or not (semantic or (self.only_class and not self.semantic_field)):
            role = "semantic" if instance else "instance"
            raise InputError(
                f"no {role} field among its fields ({some(scan.fields, 20)}); pass --{role}-field, "
                "--columns for a file without names, or --per-object for a file for each object"
            )
        ids, members = encode(scan.fields[instance])
        if semantic:
            labels, codes = encode(scan.fields[semantic])
        else:
            labels = [spell(self.only_class), ""]
            codes = np.array([is_void(i, self.no_instance) for i in ids], np.int64)[members]
        if len(labels) > MAX_CLASSES:
            raise InputError(f"'{semantic}' has over {MAX_CLASSES} values, so it holds no classes")
        for name, values in ((semantic, labels), (instance, ids)):
            if name and scan.fields[name].dtype.kind == "f" and any("." in v for v in values):
                raise InputError(f"'{name}' holds fractions, so it holds no labels")
        return (
            labels,
            codes,
            ids,
            members,
            " and ".join(f"'{f}'" for f in (semantic, instance) if f),
        )
