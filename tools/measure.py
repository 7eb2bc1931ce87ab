"""Measure accuracy: each subcommand prints a table of docs/. tools/benchmark.py has the speeds.

A labelled SCAN is a file with the fields `semantic` (NYU40 ids) and `instance` (0 where
unannotated), such as an .npz that also holds xyz and rgb, or a scan's folder in the ScanNet
release. DATA holds such files as scannet_sampled/sceneNNNN_NN.npz, and defaults to
MSTA3D_TEST_DATA. Training runs go to --work, where `compare` and `backbones` keep those that have
finished: empty it after changing the code or a config.
"""

import argparse
from collections.abc import Callable, Sequence
from importlib import import_module

from harness.options import TEST_DATA, Parser, absolute, existing, plain_errors, positive


def new_parser() -> argparse.ArgumentParser:
    parser = Parser(description=__doc__)
    commands = parser.add_subparsers(dest="name", required=True, metavar="SUBCOMMAND")
    scans = dict(type=existing, metavar="SCAN")
    data = dict(type=existing, default=TEST_DATA, required=not TEST_DATA)

    def command(name: str, about: str, threads: int = 0, trains: bool = False) -> Callable:
        add = commands.add_parser(name, help=about, description=about).add_argument
        add("--threads", type=positive, default=threads, help=f"by default {threads or 'all'}")
        if trains:
            add("--work", type=absolute, default=f"work_dirs/{name}", metavar="DIR")
        return add

    add = command("masks", "what `msta3d segment` finds and misses, by source, size and class")
    add("paths", nargs="+", **scans)
    add("--unlabelled", nargs="+", default=[], **scans, help="only count and draw their objects")
    add("--checkpoint", default="starter")
    add("--no-colour", action="store_true")
    add("--thorough", action="store_true", help="as for `msta3d segment`")
    add("--passes", type=positive, help="likewise; by default the model's")
    add("--draws", type=positive, default=50, help="of rooms, for the spread; 1 gives none")
    add("--pictures", type=absolute, metavar="DIR", help="draw the rooms with the most misses")
    add(
        "--checks",
        nargs="+",
        default=[],
        choices=["turned", "text", "sizes", "floor", "seconds", "baseline"],
    )
    add("--search", action="store_true", help="try 27 settings of the baseline on these scans")

    add = command("empty-room", "what `--empty-room` keeps of the building and of the furniture")
    add("paths", nargs="+", **scans)
    add("--checkpoint", default="starter")
    add("--passes", type=positive, help="as for `msta3d segment`; by default the model's")
    add("--draws", type=positive, default=50, help="of rooms, for the spread; 1 gives none")

    add = command("editing", "the seconds that `msta3d edit` takes on a floor of generated rooms")
    add("--points", type=positive, default=10_000_000)

    add = command("corrections", "write labelled scans as corrected results, to fine-tune on")
    add("paths", nargs="+", **scans)
    add("--out", type=absolute, required=True, metavar="DIR")

    add = command("clicks", "the IoU of real objects after each of a few clicks, and their times")
    add("paths", nargs="+", **scans)
    add("--checkpoint", default="prompted")
    add("--rounds", type=positive, default=5, help="of clicks for each object")
    add("--draws", type=positive, default=50, help="of rooms, for the spread; 1 gives none")

    add = command("seams", "AP50 on generated rooms, one by one and joined into a floor")
    add("--checkpoint", required=True, help="of a model that has ScanNet's class names")
    add("--rooms", type=positive, default=49)

    add = command("superpoints", "the best IoU that superpoints allow, ours and the usual ones")
    add("paths", nargs="+", **scans)

    add = command("rooms", "figures of generated rooms, beside those of real scans", threads=1)
    add("paths", nargs="*", **scans)
    add("--rooms", type=positive, default=60)

    add = command("names", "the names that `msta3d name` gives to true and found objects")
    add("parts", nargs="+", choices=["choose", "report", "grey", "photos"])
    add("--data", **data, help="with rooms/ and scannet_raw/; photos also needs rgbd/")
    add("--dense", action="store_true", help="also score the dense namer")
    add("--catseg", help="a checkpoint for it")
    add("--encoder", help="in place of the default")
    add("--views", type=positive)

    about = "CAT-Seg on the views of `msta3d generate-views data/views`, with three names held out"
    add = command("held-out-names", about, trains=True)
    add("--variants", nargs="+", choices=["raw", "catseg", "no-spatial", "no-class"])
    add("--cfg-options", nargs="+", default=[], metavar="KEY=VALUE")

    def prompted(name: str, about: str) -> Callable:
        add = command(name, about)
        add("--checkpoint", default="prompted")
        add("--data", **data)
        add("--scans", default="*", help="a pattern, such as 'scene000[0-5]*'")
        return add

    add = prompted("prompts", "boxes and lasting ids on real scans")
    add("parts", nargs="+", choices=["boxes", "tracking"])

    add = prompted("sentences", "the real sentences in DATA/referring, on their scans")
    add("file", choices=["rooms", "sentences"], help="those on DATA/rooms, or on the sampled scans")
    add("--retrieval", action="store_true", help="ask the trained head, not the named objects")

    add = prompted("changes", "the change report on real rescans, as they are and edited")
    add("--draws", type=positive, default=3, help="of edits for each pair")
    add(
        "--out", type=absolute, metavar="DIR", help="for the pairs' pages, to look at their reports"
    )

    add = command("prompt-tasks", "UNINEXT's ten tasks on generated rooms, beside their baselines")
    add("--checkpoint", default="prompted")
    add("--without-fusion", help="a checkpoint trained with model.fusion=None")
    add("--data", type=absolute, default="data/rescans", help="from `msta3d generate-rescans`")
    add("--split", choices=["val", "test"], default="test")

    add = command("compare", "MSTA3D+, MSTA3D and their ablations", threads=1, trains=True)
    add("--steps", type=positive, default=1200, help="a multiple of 1200")
    add("--real", type=existing, help="a folder of labelled ScanNet scans of rooms 0000 to 0008")

    add = command("backbones", "the backbones in four tasks", threads=1, trains=True)
    add("--only", default="", metavar="REGEX", help="rows to run, such as 'semantic pointnet2'")
    add("--longer", type=float, default=1.0, metavar="FACTOR", help="multiplies all steps")
    add("--split", choices=["val", "test"], default="test", help="the scores to print")
    add("--seed", type=int, default=0, help="of the training; the data stays the same")

    add = command("fit", "whether the small MSTA3D can memorise a scan", trains=True)
    add("data_root", type=existing, help="what `msta3d prepare scannet` made of the scan")
    add("--epochs", type=positive, default=1000)
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    options = vars(new_parser().parse_args(arguments))
    import torch

    if threads := options.pop("threads"):
        torch.set_num_threads(threads)
    with plain_errors():
        import_module(f"measures.{options.pop('name').replace('-', '_')}").main(**options)


if __name__ == "__main__":
    main()
