"""Measure speed and memory beside the usual ways, and check that fast and plain paths agree.

DATA is a scan in metres with z up, or a folder with ScanNet scans as sceneNNNN_NN.npz, each with
the arrays xyz, rgb, semantic (NYU40 ids) and instance (0 where unannotated). It defaults to
MSTA3D_TEST_DATA. Each result is added to --json at once, so the stages can be run one at a time.
The exit status is 1 if a side failed or two disagreed. It needs Linux and the `dev` extra, and
compares with spconv where that is installed. tools/measure.py has the accuracy.
"""

import argparse
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.options import TEST_DATA, Parser, existing, plain_errors, positive

STAGES = """loading superpoints pipeline agreement backbone convolution inference step half
evaluation inferencer segment mim_train mim_test""".split()  # noqa: SIM905
ON_REQUEST = """validation sampling neighbours transformer_step backbone_memory prompts tracking
naming outputs startup commands folder""".split()  # noqa: SIM905
AVX2 = dict(
    NUMBA_CPU_NAME="haswell",
    NUMBA_CPU_FEATURES="+avx2,+fma,+bmi,+bmi2,+f16c",
    ATEN_CPU_CAPABILITY="avx2",
    MKL_ENABLE_INSTRUCTIONS="AVX2",
    ONEDNN_MAX_CPU_ISA="AVX2",
    OPENBLAS_CORETYPE="Haswell",
)


def parse_args() -> argparse.Namespace:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("data", metavar="DATA", nargs="?", type=existing, default=TEST_DATA)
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
    add("--checkpoint", type=existing, help="a further side for the inferencer, or for prompts")
    add("--max-memory", type=float, default=12, metavar="GB", help="skip what may need more")
    add("--json", type=Path, default=Path("work_dirs/benchmark.json"), metavar="FILE")
    add("--work", type=Path, metavar="DIR", help="keep the scenes there, for the next run")
    return parser.parse_args()


def main() -> None:
    args = parse_args()
    # The libraries read these on import. Each side sets its own number of threads.
    os.environ.update(AVX2 if args.avx2 else {}, OMP_NUM_THREADS="1")
    from benchmarks.run import run

    with plain_errors(), TemporaryDirectory() as spare:
        sys.exit(not run(args, (args.work or Path(spare)).resolve()))


if __name__ == "__main__":
    main()
