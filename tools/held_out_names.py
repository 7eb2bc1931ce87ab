"""The table of docs/catseg.md: CAT-Seg on generated views, with three names held out.

msta3d generate-views data/views
python tools/held_out_names.py
"""

import argparse
import time
from pathlib import Path

from mmengine import Config, DictAction
from mmengine.registry import RUNNERS

from msta3d.apis.configs import config_path

CONFIG = "catseg-narrow_siglip-b_1xb1-quick_synthetic"
VARIANTS = {
    "raw": {"model.aggregator": None},
    "catseg": {},
    "no-spatial": {"model.aggregator.spatial": False},
    "no-class": {"model.aggregator.classwise": False},
}


def run(variant: str, work_dir: Path, options: dict) -> str:
    """Train a variant, and test the checkpoint that was best on the validation views."""
    cfg = Config.fromfile(config_path(CONFIG))
    cfg.merge_from_dict({**options, **VARIANTS[variant]})
    cfg.update(work_dir=str(work_dir / variant), log_level="WARNING")
    runner, step, start = RUNNERS.build(cfg), "0", time.perf_counter()
    if cfg.model.aggregator:
        runner.train()
        best = runner.message_hub.get_info("best_ckpt")
        runner.load_checkpoint(best)
        step = Path(best).stem.rpartition("_")[2]
    seconds, scores = time.perf_counter() - start, runner.test()
    seen, held_out = (100 * scores[f"{group}_mIoU"] for group in ("seen", "held_out"))
    return f"| {variant} | {seen:.1f} | {held_out:.1f} | {step} | {seconds:.0f} s |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--work-dir", type=Path, default="work_dirs/held_out_names")
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, default={})
    args = parser.parse_args()
    print("| Model | Seen mIoU | Held-out mIoU | Best step | Training |\n" + "| --- " * 5 + "|")
    for variant in args.variants:
        print(run(variant, args.work_dir, args.cfg_options), flush=True)


if __name__ == "__main__":
    main()
