# A narrow Point Transformer on generated rooms.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/synthetic-seg.py",
    "../_base_/schedules/quick-1k.py",
]

model = dict(
    backbone=dict(
        backbone=dict(
            type="PointTransformerBackbone",
            channels=(16, 32, 48, 64, 96),
            num_blocks=(1, 1, 1, 1, 1),
            num_samples=(8, 8, 8, 8, 8),
            voxel_size=0.1,
        )
    ),
    decode_head=dict(channels=16, num_classes=20, ignore_index=20),
)
