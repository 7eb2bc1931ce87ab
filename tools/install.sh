# Sourced by the other scripts: makes .venv in the repository's root and activates it.
# PYTHON names the interpreter to make it with. A torch that .venv already has is kept.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

[ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
source .venv/bin/activate

has() {
    python -c "import importlib.util, sys; sys.exit(not importlib.util.find_spec('$1'))"
}

# install [EXTRAS]: installs the project, unless it has with these extras and this setup.cfg.
install() {
    local stamp=".venv/installed-${1:-base}"
    if ! cmp -s setup.cfg "$stamp"; then
        has torch || pip install torch==2.13.0
        pip install -e ".${1:+[$1]}"
        cp setup.cfg "$stamp"
    fi
    # mmcv asks for the OpenCV build that links libGL, which servers lack.
    if ! python -c "import cv2" 2>/dev/null; then
        pip uninstall -y opencv-python opencv-python-headless
        # The newest would replace a NumPy 1, which spconv-cu120 needs.
        pip install opencv-python-headless "$(pip list --format=freeze | grep '^numpy==')"
    fi
}
