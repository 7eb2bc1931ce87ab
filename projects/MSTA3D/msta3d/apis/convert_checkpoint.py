"""Checkpoints of the authors' code to ours."""

import os
import re
from functools import partial
from pathlib import Path

import torch
from mmengine import Config
from torch import Tensor

from msta3d.apis.configs import config_path
from msta3d.fileio.authors_checkpoint import convert_weights
from msta3d.fileio.checkpoint import describe, description, read_checkpoint
from msta3d.fileio.ownership import owner_of, write_file
from msta3d.structures.errors import InputError
from msta3d.structures.label_sets import label_set

_RELEASED = {18: "msta3d_unet_1xb2-512e_scannet", 198: "msta3d_unet_1xb2-352e_scannet200"}


def convert_checkpoint(
    source: str | os.PathLike,
    out: str | os.PathLike,
    config: str | None = None,
    backbone_only: bool = False,
) -> str:
    """Convert a checkpoint of MSTA3D, or the backbone of one of SSTNet or SPFormer.

    Args:
        source: The authors' file. No code from it runs.
        out: Ours.
        config: The name or path of the config that `out` stores, along with its class names.
            By default, the released one with as many classes, if there is one.
        backbone_only: Leave the decoder out, as for any file that is not MSTA3D's.

    Returns:
        A line that says what was written.
    """
    if Path(out).exists() and Path(out).samefile(source):
        raise InputError(f"{out} is the input; choose another name")
    saved = read_checkpoint(source)
    if description(saved):
        raise InputError(f"{source} is in msta3d's layout already; use it as it is")
    state = next(
        (saved[k] for k in ("model", "state_dict") if isinstance(saved.get(k), dict)), saved
    )
    state = {str(key): value for key, value in state.items() if isinstance(value, Tensor)}
    backbone_only |= not any(re.match(r"(module\.)?decoder\.x_mask_box\.", key) for key in state)
    try:
        weights = convert_weights(state, backbone_only)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None

    classes: tuple[str, ...] = ()
    settings: dict = {}
    count = len(weights.get("decoder.cls_head.2.bias", ())) - 1
    if not backbone_only and (name := config or _RELEASED.get(count)):
        settings = Config.fromfile(config_path(name), import_custom_modules=False).to_dict()
        dataset = settings["test_dataloader"]["dataset"]
        classes = (dataset.get("metainfo") or {}).get("classes") or label_set(
            dataset["label_set"]
        ).classes
        if len(classes) != count:
            raise InputError(f"{source} has {count} classes, but {name} has {len(classes)}")
    meta = dict(msta3d=describe(classes, settings), dataset_meta=dict(classes=tuple(classes)))
    save = partial(torch.save, dict(meta=meta, state_dict=weights))
    write_file(out, owner_of("convert-checkpoint", Path(source)), save)
    if backbone_only:
        return f"Wrote the backbone to {out}. Train with --cfg-options backbone_from={out}"
    return f"Wrote MSTA3D with {count} classes to {out}. Test with --checkpoint {out}"
