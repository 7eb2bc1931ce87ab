#!/usr/bin/env bash
# Trains stages 2 and 3 from the starter, and writes work_dirs/prompted/prompted.safetensors: the
# weights that ship. With --compare it also trains without fusion, and prints the ten tasks.
#
#     bash tools/train_prompts.sh [--compare]
set -euo pipefail
tools=$(dirname "$0") work=work_dirs/prompted

if [[ $* != "" && $* != --compare ]]; then
    echo "usage: bash $0 [--compare]" >&2
    exit 2
fi

train() { # A stage, a work dir, and overrides.
    mim train mmdet3d "$(msta3d config "prompted_unet_1xb1-stage$1_synthetic")" \
        --work-dir "$2" --cfg-options val_cfg=None val_dataloader=None val_evaluator=None "${@:3}"
}

stages() { # A name, and overrides.
    train 2 "$work/$1_2" finetune_from=starter "${@:2}"
    train 3 "$work/$1_3" finetune_from="$(cat "$work/$1_2/last_checkpoint")" "${@:2}"
    python "$tools/export_weights.py" "$work/$1_3/prompted_unet_1xb1-stage3_synthetic.py" \
        "$(cat "$work/$1_3/last_checkpoint")" "$work/$1.safetensors"
}

msta3d generate-rescans data/rescans
stages prompted
if [[ $* == --compare ]]; then
    stages without_fusion model.fusion=None
    python "$tools/measure.py" prompt-tasks --checkpoint "$work/prompted.safetensors" \
        --without-fusion "$work/without_fusion.safetensors"
fi
