# A narrow PointNet++ on generated rooms.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/synthetic-seg.py",
    "../_base_/schedules/quick-1k.py",
]

model = dict(
    backbone=dict(
        backbone=dict(
            type="PointNet2Backbone",
            num_points=None,
            radius=(0.25, 0.5, 1.0, 2.0),
            num_samples=(16, 16, 16, 16),
            sa_channels=((16, 32), (32, 48), (48, 64), (64, 96)),
            fp_channels=((64,), (48,), (32,), (32, 32)),
            input_skip=True,
            voxel_size=0.1,
        )
    ),
    decode_head=dict(channels=32, num_classes=20, ignore_index=20),
)
