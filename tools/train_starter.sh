#!/usr/bin/env bash
# Trains the starter from nothing in work_dirs/starter, and replaces the package's weights.
#
#     bash tools/train_starter.sh [KEY=VALUE...] [--resume and other options of mim train]
source "$(dirname "$0")/install.sh"

if [[ " $*" == *" --work-dir"* ]]; then
    echo "--work-dir: the weights are always taken from work_dirs/starter" >&2
    exit 2
fi
install
config=$(msta3d config msta3d-plus_pyramid_1xb1-starter_varied)
# The other core generates the rooms. Only the last --cfg-options counts, so the user's come last.
OMP_NUM_THREADS=1 mim train mmdet3d "$config" --work-dir work_dirs/starter \
    --cfg-options model.backbone.bfloat16=True "$@"
# The mean of the last epochs, which the config keeps, does better on real scans than the last one.
python tools/export_weights.py "$config" work_dirs/starter/epoch_*.pth \
    projects/MSTA3D/msta3d/weights/starter.safetensors
