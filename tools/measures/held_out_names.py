"""CAT-Seg and its ablations on generated views, with three names held out of training."""

from argparse import Namespace
from pathlib import Path

from mmengine import DictAction

from harness.tables import markdown
from harness.training import load_config, quiet_runner, seconds

CONFIG = "catseg-narrow_siglip-b_1xb1-quick_synthetic"
VARIANTS = {
    "raw": {"model.aggregator": None},
    "catseg": {},
    "no-spatial": {"model.aggregator.spatial": False},
    "no-class": {"model.aggregator.classwise": False},
}


def run(variant: str, work: Path, options: dict) -> dict:
    """Train a variant, and test the checkpoint that was best on the validation views."""
    runner = quiet_runner(load_config(CONFIG), work / variant, options | VARIANTS[variant])
    training = {}
    if runner.cfg.model.aggregator:
        spent, best = seconds(runner.train), runner.message_hub.get_info("best_ckpt")
        runner.load_checkpoint(best)
        training = {"Best step": Path(best).stem.rpartition("_")[2], "Seconds": round(spent)}
    scores = runner.test()
    seen, held_out = (f"{scores[f'{group}_mIoU']:.3f}" for group in ("seen", "held_out"))
    return {"Model": variant, "Seen mIoU": seen, "Held-out mIoU": held_out, **training}


def main(work: Path, variants: list[str] | None, cfg_options: list[str]) -> None:
    parsed = Namespace()
    DictAction([], "options")(None, parsed, cfg_options)
    print(markdown([run(variant, work, parsed.options) for variant in variants or VARIANTS]))
