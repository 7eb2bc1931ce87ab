#!/usr/bin/env bash
# Installs what is needed, generates rooms, trains on them, and scores and draws the test rooms.
source "$(dirname "$0")/install.sh"

install
work=work_dirs/quickstart
msta3d generate $work/rooms --rooms 240 --val-rooms 24 --test-rooms 48 --seed 0
mim train mmdet3d $work/rooms/config.py --work-dir $work
mim test mmdet3d $work/rooms/config.py --checkpoint "$(cat $work/last_checkpoint)" \
    --work-dir $work/test --show-dir $work/pictures --task lidar_seg --score-thr 0.2 \
    --cfg-options default_hooks.visualization.interval=16

python - $work <<'PYTHON'
import json, pathlib, sys

work = pathlib.Path(sys.argv[1])
print("Pictures of test rooms:", *sorted(work.glob("pictures/*.png")))
print(f"AP50 {json.loads(max(work.glob('test/*/*.json')).read_text())['AP50']:.3f}")
PYTHON
