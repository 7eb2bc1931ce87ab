# A narrow PointNet that classifies generated objects.
_base_ = [
    "../_base_/models/point-classifier.py",
    "../_base_/datasets/synthetic-cls.py",
    "../_base_/schedules/quick-1k.py",
]

model = dict(
    backbone=dict(
        type="PointNetBackbone",
        local_channels=(32, 32),
        encoder_channels=(64, 128),
        tnet_channels=((32, 64), (32,)),
    ),
    head=dict(num_classes=10, channels=(64,), dropout_ratio=0.0),
    loss_regularization=dict(type="TNetPenalty", loss_weight=0.001),
)
