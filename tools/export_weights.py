"""Writes a checkpoint as float16 safetensors, with only what prediction needs of a config.

Of several checkpoints of one run, it writes the mean.
"""

import argparse

import torch
from mmengine import Config

import msta3d.plugin  # noqa: F401
from msta3d.fileio.checkpoint import read_own_checkpoint, write_safetensors
from msta3d.fileio.stored_settings import setting_changes

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("out")
    parser.add_argument("--part", help='only this module of the model, such as "clicks"')
    args = parser.parse_args()
    cfg = Config.fromfile(args.config, import_custom_modules=False).to_dict()
    checkpoints = list(map(read_own_checkpoint, args.checkpoints))
    for path, checkpoint in zip(args.checkpoints, checkpoints, strict=True):
        if changes := setting_changes(checkpoint, cfg):
            parser.error(
                f"{path} was trained with {', '.join(changes)}; "
                "give the config that its work dir holds"
            )
    mean = checkpoints[-1]  # It keeps its counters and its description.
    for name, value in mean["state_dict"].items():
        if value.is_floating_point():
            value.copy_(torch.stack([one["state_dict"][name] for one in checkpoints]).mean(0))
    pipeline = cfg["test_dataloader"]["dataset"]["pipeline"]
    config = dict(model=cfg["model"], test_dataloader=dict(dataset=dict(pipeline=pipeline)))
    if args.part:
        start, weights = f"{args.part}.", mean["state_dict"].items()
        part = {name.removeprefix(start): v for name, v in weights if name.startswith(start)}
        write_safetensors(args.out, part, half=True)
    else:
        write_safetensors(args.out, mean, half=True, config=config)
