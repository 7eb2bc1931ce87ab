#!/usr/bin/env bash
# Installs what is needed, then runs ruff, Biome, import-linter, mypy and pytest. Arguments go to pytest.
source "$(dirname "$0")/install.sh"

install dev
# spconv's builds share one folder, so its CPU build must not go where a CUDA one may be wanted.
has spconv || command -v nvidia-smi >/dev/null || install spconv-cpu

ruff check .
ruff format --check .
if command -v npx >/dev/null; then
    npx --yes @biomejs/biome@2.6.12 ci --error-on-warnings
else
    echo "Without Node.js, the viewer's scripts are not linted." >&2
fi
lint-imports
mypy
unset PYTHONDONTWRITEBYTECODE # Or each process that a test starts compiles the package anew.
# Two processes with a thread each are quicker than one with two.
OMP_NUM_THREADS=1 pytest -n 2 --dist loadfile --no-loadscope-reorder "$@"
