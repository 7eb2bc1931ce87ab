"""Label values in users' files, and the classes they stand for."""

import csv
import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from msta3d.structures.errors import InputError, some

Items = str | Sequence[str | int] | None  # A sequence, or text with commas between the items.
MAX_CLASSES = 2000

# Field names as `bare` leaves them. The first tier with a match decides: every LAS file has a
# `classification`, whether it is used or not.
_USUAL_FIELDS = {
    "semantic": (
        r"sem(antics?)?(label|id|class|mask|gt|seg)?s?",
        r"(class|label|category)(id|name|label|s|es)?",
        r"classification",
    ),
    "instance": (r"ins(t|tance)?(label|id|mask|gt)?s?", r"(object|obj|tree)(id)?"),
}
# What any other field or file that holds labels is likely to have in its name.
LABEL_LIKE = re.compile(r"(?i)sem|seg|label|class|categ|inst|object|obj_?id|annot|nyu|cluster")


def find_field(fields: dict[str, np.ndarray], role: str, wanted: str | None) -> str | None:
    """Return the "semantic" or "instance" field: `wanted` in any case, or one of a usual name."""
    if wanted in fields:
        return wanted
    for pattern in [re.escape(bare(wanted))] if wanted else _USUAL_FIELDS[role]:
        matches = [name for name in fields if re.fullmatch(pattern, bare(name))]
        if len(matches) > 1:
            raise InputError(f"choose among the fields {some(matches)} with --{role}-field")
        if matches:
            return matches[0]
    return None


def bare(name: str) -> str:
    """Drop case, separators and the `scalar_` that CloudCompare puts before a field's name."""
    return re.sub(r"^scalar_|[\s_-]", "", name.casefold())


def spell(value: object) -> str:
    """Return a label as text, in which 5, 5.0 and "05" are alike. No label gives ""."""
    text = (value.decode() if isinstance(value, bytes) else str(value)).strip()
    if re.fullmatch(r"[+-]?\d+(\.0*)?", text):
        return str(int(text.partition(".")[0]))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or text.lower() == "nan" else text


def encode(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the distinct labels, spelled, and each point's index into them, (N,)."""
    native = values.astype(values.dtype.newbyteorder("="))
    codes, distinct = pd.factorize(native, use_na_sentinel=False)
    return [spell(value) for value in distinct.tolist()], codes


def is_void(label: str, listed: Iterable[str]) -> bool:
    """Tell whether a spelled label is missing, negative or among the `listed` keys."""
    return not label or bool(re.fullmatch(r"-\d+", label)) or label.casefold() in listed


def split_list(option: Items) -> list[str]:
    """Return the items of `a,b,"c, d"`, or of a sequence."""
    items = next(csv.reader([option], skipinitialspace=True)) if isinstance(option, str) else option
    return [text for item in items or () if (text := str(item).strip())]


def keys(option: Items) -> set[str]:
    """Return the labels that an option lists, as keys: spelled, and without case."""
    return {spell(item).casefold() for item in split_list(option)}


def in_order(labels: Iterable[str]) -> list[str]:
    """Sort numbers by value, and then text. Of labels that differ in case alone, one stays."""
    distinct = {label.casefold(): label for label in sorted(labels)}.values()
    return sorted(distinct, key=lambda v: (0, int(v), "") if _is_number(v) else (1, 0, v.lower()))


def _is_number(label: str) -> bool:
    return bool(re.fullmatch(r"-?\d+", label))


def name_classes(found: list[str], classes: list[str], ignored: set[str]) -> dict[str, str]:
    """Return the class name of each label key, in class order. Other labels are void.

    Args:
        found: The labels in the data that are not void, in order.
        classes: Items `NAME` or `LABEL=NAME`. Without any, each label is a class.
        ignored: Keys of the labels declared void.
    """
    if not classes:
        return {label.casefold(): label for label in found}
    if all(map(_is_number, found)) and not any("=" in c or _is_number(c) for c in classes):
        pairs = list(zip(_numbers(found, len(classes), ignored), classes, strict=True))
    else:
        parts = (item.partition("=") for item in classes)
        pairs = [(spell(label), (name if sign else label).strip()) for label, sign, name in parts]
    names = {label.casefold(): name for label, name in pairs}
    if len(names) < len(pairs) or not all(names.values()):
        raise InputError(f"--classes {','.join(classes)}: a label stands twice or has no name")
    if void := [label for label in names if is_void(label, ignored)]:
        raise InputError(f"--classes names {some(void)}, but negative and ignored labels are void")
    return names


def _numbers(found: list[str], count: int, ignored: set[str]) -> list[str]:
    """Return the label numbers that `count` bare names stand for, if only one reading fits."""
    if len(found) == count:
        return found
    readings = [[str(first + i) for i in range(count)] for first in (0, 1)]
    fitting = [r for r in readings if set(found) <= set(r) and not ignored.intersection(r)]
    if len(fitting) != 1:
        raise InputError(
            f"--classes gives {count} names for the label values {some(found, 50)}; pair them as "
            "in --classes 1=chair,2=table, or list void values under --ignore"
        )
    return fitting[0]
