#!/usr/bin/env bash
# Installs what is needed, generates rooms, trains on them, scores the test rooms and shows one.
source "$(dirname "$0")/install.sh"

install
work=work_dirs/quickstart
msta3d generate $work/rooms --rooms 240 --val-rooms 24 --test-rooms 48 --seed 0
mim train mmdet3d $work/rooms/config.py --work-dir $work
checkpoint=$(cat $work/last_checkpoint)
mim test mmdet3d $work/rooms/config.py --checkpoint "$checkpoint" \
    --work-dir $work/test --show-dir $work/pictures --task lidar_seg --score-thr 0.3 \
    --cfg-options default_hooks.visualization.interval=48
rooms=($work/rooms/points/*test*.bin)
msta3d segment "${rooms[0]}" --checkpoint "$checkpoint" --out $work/viewer

python - $work <<'PYTHON'
import json, pathlib, sys

work = pathlib.Path(sys.argv[1])
print("A test room beside its truth:", *work.glob("pictures/*.png"))
print("To turn it in a browser, open:", *work.glob("viewer/*.html"))
scores = json.loads(max(work.glob("test/*/*.json")).read_text())
for name in "mIoU", "PQ", "AP50":
    print(f"{name} {scores[name]:.3f}")
PYTHON
