# The authors' network, schedule and jitter. The turns and flips are our choice.
_base_ = [
    "../_base_/models/point-classifier.py",
    "../_base_/datasets/modelnet40.py",
    "../_base_/schedules/step-250e.py",
]

model = dict(
    backbone=dict(type="PointNetBackbone"),
    head=dict(num_classes=40, channels=(512, 256), dropout_ratio=0.3),
    loss_regularization=dict(type="TNetPenalty", loss_weight=0.001),
)
auto_scale_lr = dict(enable=False, base_batch_size=32)
