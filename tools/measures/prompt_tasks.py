"""UNINEXT's ten tasks on the rooms of `msta3d generate-rescans`, each beside its baselines."""

from pathlib import Path
from tempfile import TemporaryDirectory

from harness.training import load_config, quiet_runner
from msta3d.evaluation.prompts.table import task_table
from msta3d.fileio.checkpoint import description, read_checkpoint
from msta3d.structures.errors import InputError


def run_test(config: Path, checkpoint: str, **dataset: object) -> dict[str, float]:
    """Do what `mim test` does, with the model that the checkpoint describes."""
    cfg = load_config(config, **dataset)
    model = description(read_checkpoint(checkpoint))["config"]["model"]
    cfg.model, cfg.load_from = model | dict(feature_cache=None), checkpoint
    with TemporaryDirectory() as folder:
        return quiet_runner(cfg, folder).test()


def main(checkpoint: str, without_fusion: str | None, data: Path, split: str) -> None:
    if not (config := data / "config.py").is_file():
        raise InputError(f"run `msta3d generate-rescans {data}` first")
    files = {"model": checkpoint, "without fusion": without_fusion}
    infos = f"scannet_infos_{split}.pkl"
    runs = {name: run_test(config, file, ann_file=infos) for name, file in files.items() if file}
    print(task_table(runs))
