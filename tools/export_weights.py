"""Writes a checkpoint as float16 safetensors, with only what prediction needs of a config."""

import argparse

from mmengine import Config

import msta3d.plugin  # noqa: F401
from msta3d.fileio.checkpoint import read_own_checkpoint, write_safetensors
from msta3d.fileio.stored_settings import setting_changes

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("config", "checkpoint", "out"):
        parser.add_argument(name)
    args = parser.parse_args()
    cfg = Config.fromfile(args.config, import_custom_modules=False).to_dict()
    checkpoint = read_own_checkpoint(args.checkpoint)
    if changes := setting_changes(checkpoint, cfg):
        parser.error(
            f"{args.checkpoint} was trained with {', '.join(changes)}; "
            "give the config that its work dir holds"
        )
    pipeline = cfg["test_dataloader"]["dataset"]["pipeline"]
    config = dict(model=cfg["model"], test_dataloader=dict(dataset=dict(pipeline=pipeline)))
    write_safetensors(args.out, checkpoint, half=True, config=config)
