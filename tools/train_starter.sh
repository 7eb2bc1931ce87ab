#!/usr/bin/env bash
# Trains the starter from nothing and replaces the package's weights. Arguments go to mim.
source "$(dirname "$0")/install.sh"

install
config=$(msta3d config msta3d-plus_pyramid_1xb1-starter_varied)
# The other core generates the rooms.
OMP_NUM_THREADS=1 mim train mmdet3d "$config" --work-dir work_dirs/starter "$@" \
    --cfg-options model.backbone.bfloat16=True
python tools/export_weights.py "$config" "$(cat work_dirs/starter/last_checkpoint)" \
    projects/MSTA3D/msta3d/weights/starter.safetensors
