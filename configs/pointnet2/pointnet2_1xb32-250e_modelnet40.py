# The authors' network with single-scale grouping, on PointNet's schedule.
_base_ = [
    "../_base_/models/point-classifier.py",
    "../_base_/datasets/modelnet40.py",
    "../_base_/schedules/step-250e.py",
]

model = dict(
    backbone=dict(
        type="PointNet2Backbone",
        num_points=(512, 128),
        radius=(0.2, 0.4),
        num_samples=(32, 64),
        sa_channels=((64, 64, 128), (128, 128, 256)),
        global_sa_channels=(256, 512, 1024),
    ),
    head=dict(num_classes=40, channels=(512, 256), dropout_ratio=0.5),
)
auto_scale_lr = dict(enable=False, base_batch_size=32)
