import csv
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from msta3d.structures.errors import InputError

STRUCTURE = ("wall", "floor", "ceiling")
WALL, FLOOR, CEILING, BUILT_IN = range(4)
UNCHECKED = -2  # In place of an instance id: nobody has said whether the point is on an object.
_BUILDING = dict(zip(STRUCTURE, range(3), strict=True))
_BUILDING |= dict.fromkeys(("door", "window", "beam", "column"), BUILT_IN)


def building_parts(names: Sequence[str]) -> list[int]:
    """Return `WALL`, `FLOOR`, `CEILING`, `BUILT_IN` or -1 for each name."""
    return [_BUILDING.get(name.casefold(), -1) for name in names]


def semantic_classes(classes: Sequence[str]) -> tuple[str, ...]:
    """Name the K + 4 labels of a semantic result: the K `classes`, void, and `STRUCTURE`.

    A wall, floor or ceiling that is among the K has its label there, and never the later one.
    """
    return (*classes, "void", *(name if name not in classes else "void" for name in STRUCTURE))


@dataclass(frozen=True)
class LabelSet:
    """The classes of a dataset, and what the raw ids in its `semantic_mask` files mean.

    Attributes:
        classes: Names of the K scored classes, in label order.
        class_ids: Their raw ids. Every other id is void.
        non_object_ids: Raw ids of unannotated points, wall, floor and ceiling, which
            class-agnostic AP leaves out. They may be scored classes too.
        groups: Names of the classes in each group that has a mean of its own.
        structure_ids: Raw ids of wall, floor and ceiling by name, whether or not they are classes.
    """

    classes: tuple[str, ...]
    class_ids: tuple[int, ...]
    non_object_ids: tuple[int, ...] = ()
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    structure_ids: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sizes = {len(n) for n in (self.classes, self.class_ids, {*self.classes}, {*self.class_ids})}
        if len(sizes) > 1 or not self.classes or min(self.class_ids) < 0:
            raise InputError(
                f"classes {list(self.classes)} and class_ids {list(self.class_ids)} must pair one "
                "or more distinct names with distinct ids of 0 or more"
            )


def _scannet() -> LabelSet:
    names = (
        "cabinet,bed,chair,sofa,table,door,window,bookshelf,picture,counter,desk,curtain,"
        "refrigerator,shower curtain,toilet,sink,bathtub,otherfurniture"
    )
    nyu40_ids = (*range(3, 13), 14, 16, 24, 28, 33, 34, 36, 39)
    structure = dict(wall=1, floor=2, ceiling=22)
    return LabelSet(tuple(names.split(",")), nyu40_ids, (0, 1, 2, 22), structure_ids=structure)


def starter_labels() -> LabelSet:
    """Return the starter's classes: ScanNet's, further ones, and "object" for all else.

    The ids are NYU40's, and above 40 the finer kinds of generated rooms.
    """
    scannet = _scannet()
    further = dict(blinds=13, shelves=15, dresser=17, pillow=18, mirror=19, clothes=21, books=23)
    further |= dict(screen=25, towel=27, box=29, whiteboard=30, nightstand=32, lamp=35, bag=37)
    further |= dict(bin=41, plant=43, object=39)
    return replace(
        scannet,
        classes=(*scannet.classes[:-1], *further),
        class_ids=(*scannet.class_ids[:-1], *further.values()),
    )


def _scannet200() -> LabelSet:
    table = Path(__file__).with_name("scannet200_classes.tsv").read_text("utf-8").splitlines()
    rows = [r for r in csv.DictReader(table, delimiter="\t") if r["name"] not in ("wall", "floor")]
    return LabelSet(
        tuple(row["name"] for row in rows),
        tuple(int(row["id"]) for row in rows),
        (0, 1, 3, 41),
        {
            group: tuple(row["name"] for row in rows if row["group"] == group)
            for group in ("head", "common", "tail")
        },
        dict(wall=1, floor=3, ceiling=41),
    )


def _s3dis() -> LabelSet:
    names = "ceiling,floor,wall,beam,column,window,door,table,chair,sofa,bookcase,board,clutter"
    structure = dict(wall=2, floor=1, ceiling=0)
    return LabelSet(tuple(names.split(",")), tuple(range(13)), (0, 1, 2), structure_ids=structure)


def label_set(name: str) -> LabelSet:
    """Return the classes of the benchmark "scannet", "scannet200" or "s3dis", or "starter"."""
    known = {
        "scannet": _scannet,
        "scannet200": _scannet200,
        "s3dis": _s3dis,
        "starter": starter_labels,
    }
    if name not in known:
        raise InputError(f"unknown label set '{name}'; there are {', '.join(known)}")
    return known[name]()
