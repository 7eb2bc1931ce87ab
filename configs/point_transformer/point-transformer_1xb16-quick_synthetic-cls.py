# A narrow Point Transformer that classifies generated objects.
_base_ = [
    "../_base_/models/point-classifier.py",
    "../_base_/datasets/synthetic-cls.py",
    "../_base_/schedules/quick-1k.py",
]

model = dict(
    backbone=dict(
        type="PointTransformerBackbone",
        channels=(16, 32, 64, 96),
        num_blocks=(0, 1, 1, 1),
        num_samples=(8, 8, 8, 8),
    ),
    head=dict(num_classes=10, channels=(64,), dropout_ratio=0.0),
)
