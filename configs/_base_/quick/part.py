# Segmenting the parts of generated objects on a CPU. A config adds the backbone and its width.
_base_ = [
    "../models/point-segmentor.py",
    "../datasets/synthetic-part.py",
    "../schedules/quick-1k.py",
]

model = dict(backbone=dict(backbone=dict(in_channels=3)), decode_head=dict(num_classes=10))
