#!/usr/bin/env bash
# Trains stages 2 and 3 from the starter, with and without fusion, and prints the ten tasks.
# The weights that ship are work_dirs/prompted/prompted.safetensors.
set -euo pipefail
tools=$(dirname "$0") work=work_dirs/prompted

train() { # A stage, a work dir, and overrides.
    mim train mmdet3d "$(msta3d config "prompted_unet_1xb1-stage$1_synthetic")" \
        --work-dir "$2" --cfg-options "${@:3}"
}

stages() { # A name, and overrides.
    train 2 "$work/$1_2" finetune_from=starter "${@:2}"
    train 3 "$work/$1_3" finetune_from="$(cat "$work/$1_2/last_checkpoint")" "${@:2}"
    python "$tools/export_weights.py" "$work/$1_3/prompted_unet_1xb1-stage3_synthetic.py" \
        "$(cat "$work/$1_3/last_checkpoint")" "$work/$1.safetensors"
}

msta3d generate-rescans data/rescans
stages prompted
stages without_fusion model.fusion=None
python "$tools/measure.py" prompt-tasks --checkpoint "$work/prompted.safetensors" \
    --without-fusion "$work/without_fusion.safetensors"
