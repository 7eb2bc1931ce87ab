#!/usr/bin/env bash
# Trains the head for clicks in work_dirs/clicks, and replaces the package's weights for it.
source "$(dirname "$0")/install.sh"

install
config=$(msta3d config prompted_unet_1xb1-clicks_varied)
OMP_NUM_THREADS=1 mim train mmdet3d "$config" --work-dir work_dirs/clicks
python tools/export_weights.py "$config" "$(cat work_dirs/clicks/last_checkpoint)" --part clicks \
    projects/MSTA3D/msta3d/weights/clicks.safetensors
