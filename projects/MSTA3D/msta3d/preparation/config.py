"""The `config.py` of a prepared folder."""

from pathlib import Path

from msta3d.preparation.folder import Folder
from msta3d.preparation.plan import Plan


def write_config(folder: Folder, plan: Plan, base: Path, files: dict[str, str]) -> Path:
    """Write a config that inherits from `base`, given the info files that exist by split."""
    val_split = "Area_5" if plan.kind == "s3dis" else "val"
    train = [name for split, name in files.items() if split not in (val_split, "test")]
    val = [files[val_split]] if val_split in files else []
    test = [files["test"]] if "test" in files else []
    remarks = []
    if not train and not val:
        remarks.append("There are only test scenes, so this config cannot train.")
    elif not train or not val:
        remarks.append(
            f"There is no {'validation' if train else 'training'} scene, so the same scenes serve "
            "for both. Scores on them say nothing about new rooms."
        )
    train, val = train or val or test, val or train or test
    if not test or plan.kind.startswith("scannet"):  # ScanNet's test scans have no labels.
        test = val

    lines = ["# Written by msta3d, which leaves this file alone once it is edited."]
    lines += [f"# {remark}" for remark in remarks]
    lines += [f"_base_ = [{_text(str(base))}]", "", f"data_root = {_text(str(folder.root))}"]
    own = ""
    if plan.kind == "custom":
        own = ", label_set=None, metainfo=metainfo"
        lines += [
            "metainfo = dict(",
            f"    classes={_text(list(plan.labels.classes))},",
            f"    class_ids={list(plan.labels.class_ids)},",
            f"    non_object_ids={list(plan.labels.non_object_ids)},",
            ")",
            f"model = dict(decoder=dict(num_classes={len(plan.labels.classes)}))",
        ]
    for role, names in (("train", train), ("val", val), ("test", test)):
        ann_file = _text(names if len(names) > 1 else names[0])
        dataset = f"dataset=dict(data_root=data_root, ann_file={ann_file}{own})"
        lines += [f"{role}_dataloader = dict(", f"    {dataset}", ")"]

    def write(path: Path) -> None:
        path.write_text("\n".join(lines) + "\n", "utf-8")

    plan.notes += remarks
    if not folder.put("config.py", write):
        fresh = "; config_new.py fits this run" if folder.put("config_new.py", write) else ""
        plan.notes.append(f"config.py was edited, so it stays as it is{fresh}.")
    return folder.root / "config.py"


def _text(value: str | list[str]) -> str:
    """Return Python source for text. mmengine would substitute whatever stands in `{{ }}`."""
    return repr(value).replace("{", r"\x7b").replace("}", r"\x7d")
