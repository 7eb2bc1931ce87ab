# Segmenting generated rooms on a CPU. A config adds the backbone and its width.
_base_ = [
    "../models/point-segmentor.py",
    "../datasets/synthetic-seg.py",
    "../schedules/quick-1k.py",
]

model = dict(decode_head=dict(num_classes=20, ignore_index=20))
