# A narrow PointNet++ on the parts of generated objects.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/synthetic-part.py",
    "../_base_/schedules/quick-1k.py",
]

model = dict(
    backbone=dict(
        backbone=dict(
            type="PointNet2Backbone",
            num_points=(128, 32),
            radius=(0.25, 0.5),
            num_samples=(16, 16),
            sa_channels=((16, 32), (32, 64)),
            global_sa_channels=(64, 128),
            fp_channels=((64,), (32,), (32, 32)),
            input_skip=True,
            in_channels=3,
        )
    ),
    decode_head=dict(channels=32, num_classes=10),
)
