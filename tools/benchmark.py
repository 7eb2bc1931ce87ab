"""Time full-size MSTA3D and MSTA3D+ beside SPFormer, and check that fast and plain paths agree.

DATA is a scan in metres with z up, or a folder with ScanNet scans as sceneNNNN_NN.npz, each with
the arrays xyz, rgb, semantic (NYU40 ids) and instance (0 where unannotated). It defaults to
MSTA3D_TEST_DATA. Each result is added to --json at once, so the stages can be run one at a time.
The exit status is 1 if a side failed or two disagreed. It needs Linux and the `dev` extra, and
compares with spconv where that is installed. docs/performance.md describes the stages.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from msta3d.structures.errors import InputError

STAGES = """loading superpoints pipeline agreement backbone convolution inference step half
evaluation inferencer segment mim_train mim_test""".split()  # noqa: SIM905
ON_REQUEST = ["validation", "ceilings", "seams"]
AVX2 = dict(
    NUMBA_CPU_NAME="haswell",
    NUMBA_CPU_FEATURES="+avx2,+fma,+bmi,+bmi2,+f16c",
    ATEN_CPU_CAPABILITY="avx2",
    MKL_ENABLE_INSTRUCTIONS="AVX2",
    ONEDNN_MAX_CPU_ISA="AVX2",
    OPENBLAS_CORETYPE="Haswell",
)


def existing(text: str) -> Path:
    if not Path(text).expanduser().exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).expanduser().resolve()


def positive(text: str) -> int:
    if (number := int(text.replace(",", ""))) < 1:
        raise argparse.ArgumentTypeError(f"{text} is below 1")
    return number


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, data = parser.add_argument, os.environ.get("MSTA3D_TEST_DATA") or None
    add("data", metavar="DATA", nargs="?", type=existing, default=data)
    add(
        "--only",
        nargs="*",
        choices=STAGES + ON_REQUEST,
        default=STAGES,
        metavar="STAGE",
        help=f"of {', '.join(STAGES)}; not run by default: {', '.join(ON_REQUEST)}",
    )
    add("--sizes", nargs="+", type=positive, default=[20_000, 150_000, 1_500_000], metavar="POINTS")
    add("--scenes", nargs="+", choices=["real", "generated"], default=["real", "generated"])
    add("--threads", nargs="+", type=positive, default=[1])
    add("--sides", default="", metavar="REGEX", help="run only the sides whose names match")
    add("--repeats", type=positive, default=3, help="on a CPU, floors of rooms run once")
    add("--batch", type=positive, default=2, help="scenes in a training step")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--avx2", action="store_true", help="keep both sides from using AVX-512")
    add("--checkpoint", type=existing, help="a further side for the inferencer, and for seams")
    add("--max-memory", type=float, default=12, metavar="GB", help="skip what may need more")
    add("--json", type=Path, default=Path("work_dirs/benchmark.json"), metavar="FILE")
    add("--work", type=Path, metavar="DIR", help="keep the scenes there, for the next run")
    return parser.parse_args()


def main() -> None:
    args = parse_args()
    # The libraries read these on import. Each side sets its own number of threads.
    os.environ.update(AVX2 if args.avx2 else {}, OMP_NUM_THREADS="1")
    from benchmarks.run import run

    with TemporaryDirectory() as spare:
        try:
            sys.exit(not run(args, (args.work or Path(spare)).resolve()))
        except InputError as error:
            sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
