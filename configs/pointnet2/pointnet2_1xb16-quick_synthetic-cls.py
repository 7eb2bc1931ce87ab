# A narrow PointNet++ that classifies generated objects.
_base_ = [
    "../_base_/models/point-classifier.py",
    "../_base_/datasets/synthetic-cls.py",
    "../_base_/schedules/quick-1k.py",
]

model = dict(
    backbone=dict(
        type="PointNet2Backbone",
        num_points=(128, 32),
        radius=(0.25, 0.5),
        num_samples=(16, 16),
        sa_channels=((16, 32), (32, 64)),
        global_sa_channels=(64, 128),
    ),
    head=dict(num_classes=10, channels=(64,), dropout_ratio=0.0),
)
