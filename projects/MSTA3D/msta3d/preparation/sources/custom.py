"""Users' own labelled scans as a source."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from msta3d import __version__
from msta3d.fileio.results import result_arrays
from msta3d.fileio.scans import SUFFIXES
from msta3d.preparation.parallel import run_all
from msta3d.preparation.plan import Job, Plan, Run, stamp
from msta3d.preparation.sources.own_edits import has_unsaved_steps
from msta3d.preparation.sources.own_labels import (
    LABEL_LIKE,
    MAX_CLASSES,
    Items,
    in_order,
    is_void,
    keys,
    name_classes,
    split_list,
)
from msta3d.preparation.sources.own_reader import MARKS, Pair, Reader, Survey
from msta3d.preparation.sources.own_results import Results
from msta3d.preparation.sources.own_scans import Found, Origin, find_scenes
from msta3d.preparation.sources.own_splits import choose_splits
from msta3d.preparation.sources.own_summary import count_labels, report, void_notes
from msta3d.structures.errors import InputError, some
from msta3d.structures.label_sets import STRUCTURE, LabelSet, starter_labels
from msta3d.structures.units import parse_unit, parse_up

BASE = "msta3d-plus_pyramid_1xb1-finetune_custom"
BASE_FOR_CORRECTIONS = "msta3d-plus_pyramid_1xb1-finetune_corrected"
_NON_OBJECTS = {"wall", "walls", "floor", "floors", "ceiling", "ceilings"}
_MARKED = "Void, since they lie all over their scans (--no-instance=-1 keeps them)"
_UNCONFIRMED = "Objects that are not confirmed, and so are neither taught nor scored"
_ANNOTATIONS = (".json", ".xml", ".yaml", ".yml", ".h5", ".pkl", ".pth")


def plan(
    run: Run,
    *,
    semantic_field: str | None,
    instance_field: str | None,
    columns: Items,
    per_object: bool,
    classes: Items,
    ignore: Items,
    no_instance: Items,
    non_objects: Items,
    val: Items,
    val_fraction: float | None,
    group: str | None,
    with_results: bool,
    unit: str | float | None,
    up: str | Sequence[float] | None,
    scale: float | None = None,
) -> Plan:
    """Read the labels of every scene, and then settle classes and splits.

    The options are those of `apis.prepare.prepare_custom`.
    """
    classes, val, ignored = split_list(classes), split_list(val), keys(ignore)
    if run.source == run.out:
        raise InputError(f"{run.out}: own data needs an output folder other than its source")
    if len(units := {parse_unit(given) for given in (unit, scale) if given is not None}) > 1:
        raise InputError("scale is another name for unit; give one of them")
    if val_fraction is not None and (val or not 0 <= val_fraction < 1):
        raise InputError("--val-fraction is at least 0 and below 1, and does not go with --val")
    found = find_scenes(run.source, per_object, with_results)
    edited = {name: o.files[0] for name, o in found.scenes.items() if o.form == "edited"}
    arrays = [path for path in found.results if result_arrays(path) == path] + [*edited.values()]
    folders = sorted({origin.files[0].parent for origin in found.scenes.values()})
    reader = Reader(
        semantic_field,
        instance_field,
        " ".join(split_list(columns)).split() or None,
        sorted(keys(no_instance)),
        classes[0] if len(classes) == 1 and "=" not in classes[0] else None,
        min(units, default=None),
        up if up is None or str(up).lower() == "auto" else parse_up(up),
        Results(arrays, folders) if with_results else None,
        folders,
    )
    surveys, failed, skipped = _survey(run, found, reader)
    by_hand = [survey for survey in surveys.values() if not survey.link]
    unlabelled = {} if reader.no_instance else _unlabelled(by_hand, classes)
    pairs = {
        name: {p: n for p, n in survey.points.items() if survey.link or p not in unlabelled}
        for name, survey in surveys.items()
    }

    counts, _ = count_labels(pairs.values())
    values = [label for label in in_order(counts) if not is_void(label, ignored)]
    names = name_classes(values, classes, ignored) if values else {}
    usable = [s for s in pairs if any(i and label.casefold() in names for label, i in pairs[s])]
    marks = [
        f"label {label} with id {i or 'none'} ({n:,} points)"
        for (label, i), n in unlabelled.items()
    ]
    links = {name: survey.link for name, survey in surveys.items() if survey.link}
    unconfirmed = [f"{name} ({n})" for name, link in links.items() if (n := link.unconfirmed)]
    notes = _listed({_MARKED: marks, _UNCONFIRMED: unconfirmed}) + skipped
    if not usable and unconfirmed and len(edited) == len(surveys):
        raise InputError(
            f"{run.source}: no object is confirmed. In `msta3d edit`, press C on each that is "
            f"right, or Shift+C once all are. {' '.join(notes)}"
        )
    if not usable:
        listed = (f"{v or '(empty)'} ({counts[v]} instances)" for v in in_order(counts))
        raise InputError(
            f"{run.source}: no scene has an instance of a class. Label values found: "
            f"{some(listed, 50)}. Negative labels and instance ids are void, as are labels under "
            f"--ignore or not under --classes. {' '.join(notes)}".strip()
        )
    keeps = any(link.corrected for link in links.values()) and not (classes or run.base)
    kept = starter_labels().classes if keeps else ()
    names = {key: key if key in kept else name for key, name in names.items()}
    # The starter's labels keep their numbers, but "object" has to stay the last.
    order = [*kept[:-1], *(name for name in names.values() if name not in kept), *kept[-1:]]
    labels = _label_set(order, keys(non_objects))
    labels = _with_structure(labels) if edited else labels
    class_ids = {key: labels.classes.index(name) + 1 for key, name in names.items()}

    places = _places(found.scenes, surveys) | {name: found.scenes[name] for name in failed}
    new = {key for key in names if keeps and key not in kept}
    taught = {name: new & {label.casefold() for label, i in pairs[name] if i} for name in usable}
    splits = choose_splits(places, taught, run.out, group, val, val_fraction)

    plan = Plan("custom", labels, BASE, states_labels=True, report=partial(report, labels, kept))
    if keeps:
        plan.base, plan.taught = BASE_FOR_CORRECTIONS, sorted(k - 1 for k in class_ids.values())
        plan.notes.append("The model also keeps the starter's classes, unless you pass --classes.")
    plan.splits, plan.failed = {"train": [], "val": []}, failed
    settings = class_ids, sorted(unlabelled), labels.structure_ids
    for name, survey in surveys.items():
        origin, link = found.scenes[name], survey.link
        files = origin.files + ([link.arrays, link.scan] if link else [])
        # Another release may condition scans in another way.
        job = Job(
            partial(reader.load, name, origin, *settings),
            stamp(files, reader, settings, __version__),
        )
        plan.add(name, job, [splits.get(name, "train")])

    plan.notes.append(
        f"Labels come from {'; '.join(sorted({s.fields for s in surveys.values()}))}."
    )
    plan.notes += _listed(
        {
            "Labels and their classes": [f"{k}={n}" for k, n in names.items() if k != n.casefold()],
            "Corrected results that serve as labels": [n for n in links if links[n].corrected],
            "Uncorrected results that serve as labels": [
                n for n in links if not links[n].corrected
            ],
            "Scenes without instances": [name for name in surveys if name not in usable],
            "Validation scenes": plan.splits["val"],
        }
    )
    plan.notes += void_notes(list(pairs.values()), names, ignored) + notes
    if "0" in names and not classes:
        plan.notes.append("Label 0 is a class. If it marks unlabelled points, pass --ignore 0.")
    own = (pair for name in pairs if name not in links for pair in pairs[name])
    if any(instance == "0" and label.casefold() in names for label, instance in own):
        plan.notes.append("Instance id 0 is an object. If it means none, pass --no-instance 0.")
    return plan


def _survey(
    run: Run, found: Found, reader: Reader
) -> tuple[dict[str, Survey], dict[str, str], list[str]]:
    """Return the scenes' surveys, why other scenes failed, and notes on all that is not read."""
    tasks = {name: partial(reader.survey, origin) for name, origin in found.scenes.items()}
    outcomes, failed = run_all(tasks, "Reading labels", run.workers) if tasks else ({}, {})
    surveys = {name: survey for name, survey in outcomes.items() if survey}
    file = {name: origin.files[0] for name, origin in found.scenes.items()}

    # A result counts once, unless its scan has corrections. The scan needs no labels of its own.
    links = {name: survey.link for name, survey in surveys.items() if survey.link}
    taken, repeats = {link.scan for link in links.values() if link.corrected}, []
    for name, link in links.items():
        if not link.corrected and taken & {link.scan, link.arrays}:
            repeats.append(name)
            del surveys[name]
        taken.add(link.arrays)
    scans = {link.scan for link in links.values()}
    failed = {name: cause for name, cause in failed.items() if file[name].resolve() not in scans}

    results = found.results + [file[name] for name in outcomes if name not in surveys]
    results = [] if reader.results else sorted(path.relative_to(run.source) for path in results)
    aside = [
        p for p in found.others if p.suffix.lower() in _ANNOTATIONS or LABEL_LIKE.search(p.name)
    ]
    tables = [name for name in failed if LABEL_LIKE.search(file[name].name)]
    unread = [text for survey in surveys.values() for text in survey.unread]
    unread += [path.name for path in aside + [file[name] for name in tables]]
    unsaved = (path for path in (*found.results, *file.values()) if has_unsaved_steps(path))
    notes = _listed(
        {
            "Results whose last edits do not count until `msta3d edit` has saved them": [
                path.relative_to(run.source) for path in unsaved
            ],
            "Results of msta3d, which count as labels only under --with-results": results,
            "Results left out for a correction or a copy of them": repeats,
            "Not read, though they may hold labels (only fields of the points count)": unread,
            "Not scans, so skipped": [path.name for path in found.others if path not in aside],
        }
    )
    if not surveys:
        problem = f"{run.source}: no scans; the formats are {' '.join(sorted(SUFFIXES))}"
        if failed:
            first = min(failed, key=lambda name: (name in tables, name))
            problem = f"none of the {len(failed)} scenes can be used: {failed[first]}"
        raise InputError(f"{problem}. {' '.join(notes)}" if notes else problem)
    return surveys, failed, notes


def _unlabelled(surveys: list[Survey], classes: list[str]) -> dict[Pair, int]:
    """Return the pairs that stand for no label, with their points.

    Such a pair lies all over most scans that have it. Its label is the only one that has
    instances. Or else, without a list of `classes`, that is one of `MARKS` and has no other.
    """
    spread = Counter(pair for s in surveys if len(s.points) > 1 for pair in s.spread)
    everything = {pair for survey in surveys for pair in survey.points}
    marks = {}
    for pair in sorted(spread):
        others = {label for label, instance in everything - {pair} if instance}
        sizes = [survey.points[pair] for survey in surveys if pair in survey.points]
        fits = others == {pair[0]} or (pair[0] in MARKS and pair[0] not in others and not classes)
        if fits and 2 * spread[pair] >= len(sizes):
            marks[pair] = sum(sizes)
    return marks


def _places(scenes: dict[str, Origin], surveys: dict[str, Survey]) -> dict[str, Origin]:
    """Return what decides each scene's room and split. A result goes with its scan."""
    origins = {origin.files[0].resolve(): origin for origin in scenes.values()}
    scans = {name: survey.link.scan for name, survey in surveys.items() if survey.link}
    return {name: scenes[name] for name in surveys} | {
        name: origins.get(scan, Origin(Path(scan.name), [scan], "cloud"))
        for name, scan in scans.items()
    }


def _listed(lists: Mapping[str, Sequence[object]]) -> list[str]:
    return [
        f"{title}: {some(dict.fromkeys(items), 20)}." for title, items in lists.items() if items
    ]


def _label_set(names: list[str], non_objects: set[str]) -> LabelSet:
    classes = tuple(dict.fromkeys(names))
    if len(classes) > MAX_CLASSES:
        raise InputError(f"{len(classes):,} classes are more than the {MAX_CLASSES:,} supported")
    ids = {name.casefold(): index + 1 for index, name in enumerate(classes)}
    if unknown := non_objects - ids.keys():
        raise InputError(f"--non-objects: {some(unknown)} is not among {some(classes, 50)}")
    return LabelSet(
        classes,
        tuple(range(1, len(classes) + 1)),
        (0, *(ids[name] for name in ids if name in (non_objects or _NON_OBJECTS))),
    )


def _with_structure(labels: LabelSet) -> LabelSet:
    """Give wall, floor and ceiling raw ids: those of classes with their names, or new ones."""
    ids = {name.casefold(): raw for name, raw in zip(labels.classes, labels.class_ids, strict=True)}
    structure = {
        name: ids.get(name, len(labels.classes) + k) for k, name in enumerate(STRUCTURE, 1)
    }
    further = [raw for name, raw in structure.items() if name not in ids]
    non_objects = (*labels.non_object_ids, *further)
    return replace(labels, non_object_ids=non_objects, structure_ids=structure)
