"""Writing a corrected result in place of itself."""

import csv
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

from msta3d.export.export import Export
from msta3d.export.formats import OPTIONAL, file_names
from msta3d.export.inventory import Inventory, as_text, save_cells
from msta3d.export.result_folder import ResultFolder, write_format
from msta3d.fileio.folders import visible
from msta3d.fileio.ownership import Slot, owner_of
from msta3d.fileio.results import is_inventory

EDITED = owner_of("edited")  # No other command is this owner, so none replaces its files.


def take(result: Path) -> None:
    """Make a result the editor's: its .npz file, and the others as far as they are unchanged."""
    Slot(result.parent, result.stem).hand_to(EDITED, [result.name])


def is_taken(result: Path) -> bool:
    """Tell whether a result is the editor's, with its .npz file as that left it, or missing."""
    slot = Slot(result.parent, result.stem)
    return slot.owner == EDITED and (slot.is_unchanged(result.name) or not result.exists())


def rewrite(result: Path, export: Export) -> tuple[list[Path], list[str]]:
    """Write all the files that a taken result has, and its rows in the inventories.

    Returns:
        The inventories, and the files that stay because others have written or changed them.
    """
    slot, stem = Slot(result.parent, result.stem), result.stem
    held, own = slot.names(), slot.own(EDITED)
    possible = file_names(stem, export.source, dict.fromkeys(OPTIONAL, True))
    export = replace(export, options={name: possible.get(name) in held for name in OPTIONAL})
    names = file_names(stem, export.source, export.options)
    others = {*held, *names.values()} - {*own, result.name}
    kept = sorted(name for name in others if os.path.lexists(result.parent / name))

    def fill(new: Path) -> None:
        for name, file in names.items():
            write_format(name, new / file, export)
        for file in kept:
            (new / file).unlink(missing_ok=True)

    slot.write(EDITED, names.values(), fill, kept)
    return _update_inventories(result, export), kept


def _update_inventories(result: Path, export: Export) -> list[Path]:
    """Replace a result's rows in each unchanged inventory that has any, or else write a new one."""
    inventory, listed = Inventory(), as_text(result.name)
    inventory.add(export.result, export.source, result, EDITED)

    def rows(path: Path) -> list[list[str]]:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file))[1:]

    def update(path: Path, new: Path) -> None:
        cells = rows(path)  # Read anew, since another editor may have had its turn.
        first = next(index for index, row in enumerate(cells) if row[-1] == listed)
        later = [row for row in cells[first:] if row[-1] != listed]
        save_cells(new / path.name, [*cells[:first], *inventory.cells(), *later])

    written = []
    for path in filter(is_inventory, visible(result.parent, "inventory*.csv")):
        slot = Slot(path.parent, path.name)
        if slot.is_unchanged(path.name) and any(row[-1] == listed for row in rows(path)):
            slot.hand_to(EDITED)
            slot.write(EDITED, [path.name], partial(update, path))
            written.append(path)
    if written:
        return written
    folder, owner = ResultFolder(result.parent), owner_of("edited", result.name)
    return folder.put(
        (f"{stem}.csv" for stem in folder.stems(Path("inventory"), owner, result.stem)),
        owner,
        lambda name: [name],
        lambda name, new: inventory.save(new / name),
    )
