# A narrow Point Transformer on the parts of generated objects.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/synthetic-part.py",
    "../_base_/schedules/quick-1k.py",
]

model = dict(
    backbone=dict(
        backbone=dict(
            type="PointTransformerBackbone",
            channels=(16, 32, 64, 96),
            num_blocks=(0, 1, 1, 1),
            num_samples=(8, 8, 8, 8),
            in_channels=3,
        )
    ),
    decode_head=dict(channels=16, num_classes=10),
)
