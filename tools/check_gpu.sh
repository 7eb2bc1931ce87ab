#!/usr/bin/env bash
# Prints the back ends, runs every GPU test, then benchmarks. Arguments go to tools/benchmark.py.
# It installs nothing for CUDA: put a CUDA build of torch in .venv first, and spconv's to compare.
source "$(dirname "$0")/install.sh"

install dev
msta3d info
python -c "import sys, torch; sys.exit(0 if torch.cuda.is_available() else 'torch sees no GPU')"

status=0
pytest -m gpu || status=1
python tools/benchmark.py --device cuda --repeats 10 --sizes 150000 \
    --only agreement backbone inference step half inferencer \
    --json work_dirs/benchmark-gpu.json "$@" || status=1
exit $status
