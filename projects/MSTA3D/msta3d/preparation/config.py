"""The configs in a prepared folder."""

import re
from pathlib import Path

from msta3d.preparation.folder import Folder
from msta3d.preparation.plan import Plan


def write_configs(folder: Folder, plan: Plan, base: Path, files: dict[str, str]) -> Path:
    """Write configs that inherit from `base`, given the info files that exist by split.

    Returns:
        The path of `config.py`.
    """
    train = [name for split, name in files.items() if split not in (plan.val_split, "test")]
    val = [files[plan.val_split]] if plan.val_split in files else []
    test = [files["test"]] if "test" in files else []
    remarks = []
    if not train and not val:
        remarks.append("There are only test scenes, so there is nothing to train on.")
    elif not train or not val:
        remarks.append(
            f"There is no {'validation' if train else 'training'} scene, so the same scenes serve "
            "for both. Scores on them say nothing about new rooms."
        )
    plan.notes += remarks
    roles = {"train": train or val or test, "val": val or train or test}
    roles["test"] = test or roles["val"]
    if test and plan.uploads:
        upload = base.with_stem(f"{base.stem}-test")
        _write(folder, plan, "config_test", upload, roles, remarks)
        plan.notes.append("mim test on config_test.py writes the benchmark archive.")
        roles["test"] = roles["val"]
        base = base if train or val else upload
    _write(folder, plan, "config", base, roles, remarks)
    return folder.root / "config.py"


def _write(
    folder: Folder, plan: Plan, stem: str, base: Path, roles: dict[str, list], remarks: list[str]
) -> None:
    lines = ["# Written by msta3d, which leaves this file alone once it is edited."]
    lines += [f"# {remark}" for remark in remarks]
    lines += [f"_base_ = [{_base(base)}]", "", f"data_root = {_own_folder(folder.root)}"]
    own = ""
    if plan.states_labels:
        taught = f", post_processor=dict(taught={plan.taught})" * bool(plan.taught)
        own = ", label_set=None, metainfo=metainfo"
        lines += [
            "metainfo = dict(",
            f"    classes={_text(list(plan.labels.classes))},",
            f"    class_ids={list(plan.labels.class_ids)},",
            f"    non_object_ids={list(plan.labels.non_object_ids)},",
            *[f"    structure_ids={plan.labels.structure_ids},"] * bool(plan.labels.structure_ids),
            ")",
            f"model = dict(decoder=dict(num_classes={len(plan.labels.classes)}){taught})",
        ]
    for role, names in roles.items():
        ann_file = _text(names if len(names) > 1 else names[0])
        dataset = f"dataset=dict(data_root=data_root, ann_file={ann_file}{own})"
        lines += [f"{role}_dataloader = dict(", f"    {dataset}", ")"]

    def write(path: Path) -> None:
        path.write_text("\n".join(lines) + "\n", "utf-8")

    if not folder.offer(f"{stem}.py", write):
        fresh = f"; {stem}_new.py fits this run" if folder.offer(f"{stem}_new.py", write) else ""
        plan.notes.append(f"{stem}.py was edited, so it stays as it is{fresh}.")


def _base(base: Path) -> str:
    """Return source for `_base_`, which mmengine evaluates before the file's imports."""
    name = _text(str(base))
    return name if base.is_absolute() else f"str(__import__('msta3d').config_path({name}))"


def _own_folder(root: Path) -> str:
    """Return source for wherever the config lies, unless mmengine would garble that path.

    It pastes the path into the file's text without escaping it, and then substitutes on.
    """
    path = root.as_posix()
    is_plain = path.isprintable() and not re.search(r'["\\]|\{\{', path)
    return '"{{fileDirname}}"' if is_plain else _text(str(root))


def _text(value: str | list[str]) -> str:
    """Return Python source for text. mmengine would substitute whatever stands in `{{ }}`."""
    return repr(value).replace("{", r"\x7b").replace("}", r"\x7d")
