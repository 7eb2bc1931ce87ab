"""Reading one of a user's labelled scans."""

import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from msta3d.fileio.readers.pointcept import CLASS_ARRAYS
from msta3d.fileio.results import is_output
from msta3d.fileio.scans import read_scan
from msta3d.geometry.conditioning import condition
from msta3d.geometry.given_objects import NONE_IDS, lies_all_over
from msta3d.preparation.folder import INSTANCE, POINTS, SEMANTIC, Folder
from msta3d.preparation.plan import Scene
from msta3d.preparation.sources.objects import class_of, read_objects
from msta3d.preparation.sources.own_edits import OTHERS, read_edited
from msta3d.preparation.sources.own_labels import (
    LABEL_LIKE,
    MAX_CLASSES,
    encode,
    find_field,
    is_void,
    spell,
)
from msta3d.preparation.sources.own_results import Link, Results, is_result, result_fields
from msta3d.preparation.sources.own_scans import Origin
from msta3d.preparation.sources.own_summary import count_losses
from msta3d.preparation.sources.prepared import read_prepared
from msta3d.structures.errors import InputError, some
from msta3d.structures.label_sets import UNCHECKED
from msta3d.structures.scan import Scan

Pair = tuple[str, str]  # A label and an instance id, spelled. "" stands for none.
MARKS = tuple(map(str, NONE_IDS))


@dataclass
class Survey:
    """What labels a scene has.

    Attributes:
        points: The number of points of each pair.
        fields: Where the labels come from.
        unread: What else in its files may hold labels.
        link: Where it goes back to, if it is a result.
        spread: The pairs with one of `MARKS` that lie all over the scan.
    """

    points: dict[Pair, int]
    fields: str
    unread: list[str]
    link: Link | None = None
    spread: set[Pair] = field(default_factory=set)


@dataclass(frozen=True)
class Reader:
    """Reads scenes as the options of `apis.prepare.prepare_custom` say.

    Attributes:
        only_class: The class of every instance in a file that has no semantic field.
        results: Where to trace our own results to, if they count as labels.
        near: The folders in which the scans of edited results may lie.
    """

    semantic_field: str | None
    instance_field: str | None
    columns: Sequence[str] | None
    no_instance: Sequence[str]
    only_class: str | None
    unit: float | None
    up: str | Sequence[float] | None
    results: Results | None = field(repr=False)
    near: Sequence[Path] = field(default=(), repr=False)

    def survey(self, origin: Origin) -> Survey | None:
        """Return what labels a scene has, or None for a result of ours that does not count."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # `load` reports them.
            if not (read := self._read(origin)):
                return None
        scan, rows, survey = read
        present = scan.present()
        for row, (label, instance) in enumerate(survey.points if not survey.link else ()):
            if (instance or label) in MARKS and lies_all_over(
                scan.xyz[present], rows[present] == row
            ):
                survey.spread.add((label, instance))
        return survey

    def load(
        self,
        name: str,
        origin: Origin,
        class_ids: dict[str, int],
        unlabelled: Collection[Pair],
        structure_ids: dict[str, int],
    ) -> Scene:
        """Return a scene, conditioned as for `msta3d segment`, with classes from 1 and 0 for void.

        Args:
            name: What messages call it.
            origin: Where it is.
            class_ids: By label key.
            unlabelled: Pairs that are void, whatever their label.
            structure_ids: For the walls, floors and ceilings that were set in the editor.
        """
        if not (read := self._read(origin)):
            raise InputError("it changed while it was read")
        scan, rows, survey = read
        pairs = [("", "") if p in unlabelled and not survey.link else p for p in survey.points]
        keys = [(label.casefold(), instance) for label, instance in pairs]
        semantic = np.array([class_ids.get(label, 0) for label, _ in keys])
        # An id that is used in two classes makes two instances.
        objects = sorted({key for key in keys if key[0] in class_ids and key[1]})
        numbers = {key: number for number, key in enumerate(objects, 1)}
        instance = np.array([numbers.get(key, -(key[0] in class_ids)) for key in keys])
        if origin.form == "edited":
            semantic = np.r_[semantic, [structure_ids.get(kind, 0) for kind in OTHERS]].astype(int)
            # Where walls are a class, the editor has not told one from the next.
            unknown = {"unchecked", *(class_ids.keys() & structure_ids.keys())}
            instance = np.r_[instance, [UNCHECKED * (k in unknown) for k in OTHERS]].astype(int)

        given = survey.link.frame.options(scan) if survey.link and survey.link.frame else {}
        points = condition(scan, name, self.unit or given.get("unit"), self.up or given.get("up"))
        if origin.form == "objects":  # Superpoints on separate meshes would give the labels away.
            points.faces = None
        values, frame = points.for_pipeline()
        carried, superpoints = points.from_file(rows), points.superpoints()
        known = np.where(instance == UNCHECKED, 0, instance)
        losses = count_losses(points, known[rows], known[carried], superpoints[:, 0])
        return Scene(
            Scan(values[:, :3], points.rgb, points.faces),
            semantic[carried],
            instance[carried],
            {"offset": list(frame.origin), "matrix": frame.matrix[:3, :3].T.tolist()},
            superpoints=superpoints,
            facts=dict(colour=scan.colour_from, losses=losses),
        )

    def _read(self, origin: Origin) -> tuple[Scan, np.ndarray, Survey] | None:
        """Return the scan, each point's index, (N,), into the survey's pairs, and the survey."""
        first = origin.files[0]
        if origin.form == "edited":
            scan, rows, points, edited = read_edited(first, self.columns, self.near)
            return scan, rows, Survey(points, "what was confirmed in `msta3d edit`", [], edited)
        if origin.form == "objects":
            scan, rows = read_objects(origin.files, self.columns)
            pairs = [(spell(class_of(file)), file.name) for file in origin.files]
            points = dict(zip(pairs, np.bincount(rows).tolist(), strict=True))
            return scan, rows, Survey(points, "the file names", _unread_fields(scan.fields))
        if origin.form == "prepared":
            parts = [POINTS, SEMANTIC, INSTANCE]
            scan, scan.fields = read_prepared(Folder(first.parents[1]), first.stem, parts)
            del scan.fields[POINTS]
        else:
            scan = read_scan(first, columns=self.columns)
        reader = self
        if origin.form == "pointcept" and not self.semantic_field:
            # In other files, a field called "segment" may as well hold superpoints.
            classes = next((name for name in CLASS_ARRAYS if name in scan.fields), None)
            reader = replace(self, semantic_field=classes)
        try:
            fields, link, own = scan.fields, None, result_fields(scan)
            if is_output(first) or is_result(scan):
                if not self.results:
                    return None
                scan, fields, link = self.results.restore(first, scan, self.columns)
            rows, survey = reader._labels(fields, _unread_parts(first, fields), link, own)
        except InputError as error:
            raise InputError(f"{first}: {error}") from error
        return scan, rows, survey

    def _labels(
        self,
        fields: dict[str, np.ndarray],
        unread: list[str],
        link: Link | None,
        own: dict[str, str],
    ) -> tuple[np.ndarray, Survey]:
        """Read the labels from some fields. `own` names those that a result has them in."""

        def find(role: str, wanted: str | None, key: str) -> str | None:
            if link and key in own:
                return (wanted and find_field(fields, role, wanted)) or own[key]
            return find_field(fields, role, wanted)

        semantic = find("semantic", self.semantic_field, "label")
        instance = find("instance", self.instance_field, "instance")
        if semantic == instance and not self.semantic_field:
            semantic = None
        unread = _unread_fields(fields, semantic, instance) + unread
        if not instance or not (semantic or (self.only_class and not self.semantic_field)):
            raise InputError(self._lacking(fields, semantic, instance, unread))
        ids, members = encode(fields[instance])
        labels, codes = encode(fields[semantic]) if semantic else ([spell(self.only_class)], 0)
        if len(labels) > MAX_CLASSES:
            raise InputError(f"'{semantic}' has over {MAX_CLASSES} values, so it holds no classes")
        for name, values in ((semantic, labels), (instance, ids)):
            if name and fields[name].dtype.kind == "f" and any("." in v for v in values):
                raise InputError(f"'{name}' holds fractions, so it holds no labels")
        if link and semantic == own.get("label"):
            names = {str(number): spell(name) for number, name in enumerate(link.classes)}
            labels = [names.get(label, label) for label in labels]
        ids = ["" if is_void(i, () if link else self.no_instance) else i for i in ids]

        distinct, rows, counts = np.unique(codes * len(ids) + members, False, True, True)
        pairs = [(labels[code // len(ids)], ids[code % len(ids)]) for code in distinct.tolist()]
        pairs = [pair if semantic or pair[1] else ("", "") for pair in pairs]
        points: Counter = Counter()  # Values that differ in spelling alone make one pair.
        for pair, count in zip(pairs, counts.tolist(), strict=True):
            points[pair] += count
        order = {pair: row for row, pair in enumerate(points)}
        used = " and ".join(f"'{name}'" for name in (semantic, instance) if name)
        return np.array([order[p] for p in pairs])[rows], Survey(points, used, unread, link)

    def _lacking(
        self,
        fields: dict[str, np.ndarray],
        semantic: str | None,
        instance: str | None,
        unread: list[str],
    ) -> str:
        """Say which labels a file lacks, and what to do."""
        others = [name for name in fields if name != semantic]
        if semantic and _varies(fields[semantic]) and not (instance or self.instance_field):
            advice = f"name their field ({some(others, 20)}) with --instance-field, or " * bool(
                others
            )
            text = (
                f"it has classes ('{semantic}') but no instances, and training needs an id for "
                f"each object; {advice}add ids: by hand, or by correcting what `msta3d segment` "
                "finds with `msta3d edit`"
            )
        else:
            role = "semantic" if instance else "instance"
            text = (
                f"no {role} field among its fields ({some(fields, 20)}); pass --{role}-field, "
                "--columns for a file without names, or --per-object for a file for each object"
            )
        return f"{text}. Not read: {some(unread, 20)}" if unread else text


def _unread_fields(fields: dict[str, np.ndarray], *used: str | None) -> list[str]:
    """Name the other fields that seem to hold labels."""
    likely = (name for name in fields if name not in used and LABEL_LIKE.search(name))
    return [f"the field '{name}'" for name in likely if _varies(fields[name])]


def _varies(values: np.ndarray) -> bool:
    return bool((values != values[0]).any())


def _unread_parts(path: Path, fields: Collection[str]) -> list[str]:
    """Name what seems to hold labels in a file, but not one for each point."""
    suffix = path.suffix.lower()
    if suffix == ".npz":
        with ZipFile(path) as archive:
            names = [Path(name).stem for name in archive.namelist() if LABEL_LIKE.search(name)]
        return [f"the array '{name}'" for name in names if name not in fields]
    if suffix != ".ply":
        return ["a mesh's groups, nodes and attributes"] * (suffix in (".obj", ".glb", ".gltf"))
    with path.open("rb") as file:
        header = file.read(2**20).partition(b"end_header")[0].decode("ascii", "replace")
    found, element = [], ""
    for keyword, *words in filter(None, map(str.split, header.splitlines())):
        element = words[0] if keyword == "element" else element
        if keyword == "property" and LABEL_LIKE.search(words[-1]):
            is_read = element == "vertex" and words[0] != "list"
            found += [] if is_read else [f"the {element} property '{words[-1]}'"]
    return found
