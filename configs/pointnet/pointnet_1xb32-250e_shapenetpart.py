# The paper's segmentation network, on its schedule for shapes.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/shapenetpart.py",
    "../_base_/schedules/step-250e.py",
]

model = dict(
    backbone=dict(backbone=dict(type="PointNetBackbone", in_channels=3)),
    decode_head=dict(channels=128, num_classes=50),
    loss_regularization=dict(type="TNetPenalty", loss_weight=0.001),
)
auto_scale_lr = dict(enable=False, base_batch_size=32)
