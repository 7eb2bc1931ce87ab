"""Sentences that each point at one object, in the layouts of ScanRefer, Nr3D and Sr3D."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msta3d.fileio.text import by_column, plain_key, read_table, read_text, reading
from msta3d.structures.errors import InputError

_COLUMNS = ("scan_id", "target_id", "utterance")
_KEYS = ("scene_id", "object_id", "description")


def read_sentences(path: str | os.PathLike) -> list[dict]:
    """Read ScanRefer's JSON list, or a CSV file of Nr3D or Sr3D.

    Returns:
        For each sentence its `scan`, `text` and `kind`; its `target`, which is the instance id in
        prepared files, one more than ScanNet's object id, or None if nothing fits; and the
        instance ids of its `anchors`. The kind is the record's `dataset`, or else the file's name.
    """
    path = Path(path)
    with reading(path):
        text = read_text(path)
        is_json = path.suffix.lower() == ".json"
        records, keys = (_json_records(text), _KEYS) if is_json else (_csv_records(text), _COLUMNS)
        sentences = [_sentence(where, record, keys, path.stem) for where, record in records]
    if not sentences:
        raise InputError(f"{path}: it holds no sentence")
    return sentences


def _json_records(text: str) -> Iterator[tuple[str, dict]]:
    records = json.loads(text)
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError(f"it is not a list of records with {', '.join(_KEYS)}")
    for number, record in enumerate(records, 1):
        yield f"record {number}", {plain_key(key): value for key, value in record.items()}


def _csv_records(text: str) -> Iterator[tuple[str, dict]]:
    header, rows = read_table(text, set(_COLUMNS).issubset)
    if not header:
        raise InputError(f"no line names the columns {', '.join(_COLUMNS)}")
    for line, row in rows.items():
        yield f"line {line}", by_column(header, row, line)


def _sentence(where: str, record: dict, keys: tuple[str, ...], kind: str) -> dict:
    if missing := [key for key in keys if key not in record]:
        raise InputError(f"{where} has no {missing[0]}")
    scan, target, text = (record[key] for key in keys)
    for key, value in ((keys[0], scan), (keys[2], text)):
        if not isinstance(value, str) or not value.strip():
            raise InputError(f"{where} has no text in {key}")
    if target is not None and not re.fullmatch(r"\+?\d+([.,]0+)?", str(target).strip()):
        raise InputError(f"{where}: the {keys[1]} {target!r:.40} is not a whole number")
    return dict(
        scan=scan.strip(),
        text=" ".join(text.split()),
        kind=str(record.get("dataset") or kind).strip().lower(),
        target=None if target is None else int(re.findall(r"\d+", str(target))[0]) + 1,
        anchors=[int(float(n)) + 1 for n in re.findall(r"\d[\d.]*", str(record.get("anchor_ids")))],
    )
