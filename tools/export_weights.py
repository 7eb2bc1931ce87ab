"""Writes a checkpoint as float16 safetensors, with only what prediction needs of a config."""

import argparse

from mmengine import Config

from msta3d.fileio.checkpoint import read_checkpoint, write_safetensors

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("config", "checkpoint", "out"):
        parser.add_argument(name)
    args = parser.parse_args()
    cfg = Config.fromfile(args.config, import_custom_modules=False).to_dict()
    pipeline = cfg["test_dataloader"]["dataset"]["pipeline"]
    config = dict(model=cfg["model"], test_dataloader=dict(dataset=dict(pipeline=pipeline)))
    write_safetensors(args.out, read_checkpoint(args.checkpoint), half=True, config=config)
