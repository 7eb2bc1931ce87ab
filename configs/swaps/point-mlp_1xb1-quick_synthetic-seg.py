# The backbone of configs/_examples/point_mlp.py on generated rooms: the point networks' baseline.
_base_ = ["../_base_/quick/seg.py"]

custom_imports = dict(imports=["msta3d.plugin", "msta3d.configs._examples.point_mlp"])
model = dict(
    backbone=dict(backbone=dict(type="PointMLP", channels=32)), decode_head=dict(channels=32)
)
auto_scale_lr = dict(enable=False, base_batch_size=1)
