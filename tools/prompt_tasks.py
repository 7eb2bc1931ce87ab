"""Print UNINEXT's ten tasks on generated test rooms, each beside its baselines.

    python tools/prompt_tasks.py [--checkpoint FILE] [--without-fusion FILE]

The rooms are those of `msta3d generate-rescans data/rescans`. `tools/train_prompts.sh` generates
them, trains with and without fusion, and ends with this command.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from mmengine import Config
from mmengine.registry import RUNNERS

import msta3d.plugin  # noqa: F401
from msta3d.evaluation.prompts.table import task_table
from msta3d.fileio.checkpoint import description, read_checkpoint


def run_test(config: Path, checkpoint: str, options: dict) -> dict[str, float]:
    """Do what `mim test` does, with the model that the checkpoint describes."""
    cfg = Config.fromfile(config)
    cfg.model = description(read_checkpoint(checkpoint))["config"]["model"] | dict(
        feature_cache=None
    )
    with TemporaryDirectory() as work_dir:
        cfg.merge_from_dict(dict(options, load_from=checkpoint, work_dir=work_dir))
        cfg.log_level, cfg.visualizer.vis_backends = "ERROR", []
        return RUNNERS.build(cfg).test()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--checkpoint", default="prompted", help="by default the shipped weights")
    parser.add_argument("--without-fusion", help="a checkpoint trained with model.fusion=None")
    parser.add_argument("--data", type=Path, default=Path("data/rescans"))
    parser.add_argument("--split", choices=("val", "test"), default="test")
    args = parser.parse_args()
    if not (config := args.data / "config.py").is_file():
        parser.error(f"run `msta3d generate-rescans {args.data}` first")
    options = {"test_dataloader.dataset.ann_file": f"scannet_infos_{args.split}.pkl"}
    runs = {"model": args.checkpoint, "without fusion": args.without_fusion}
    print(
        task_table({name: run_test(config, file, options) for name, file in runs.items() if file})
    )


if __name__ == "__main__":
    main()
