# The backbone of configs/_examples/point_mlp.py on generated rooms: the point networks' baseline.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/synthetic-seg.py",
    "../_base_/schedules/quick-1k.py",
]

custom_imports = dict(imports=["msta3d.plugin", "msta3d.configs._examples.point_mlp"])
model = dict(
    backbone=dict(backbone=dict(type="PointMLP", channels=32)),
    decode_head=dict(channels=32, num_classes=20, ignore_index=20),
)
