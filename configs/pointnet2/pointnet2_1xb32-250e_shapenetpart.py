# The authors' network for parts, without normals, on PointNet's schedule.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/shapenetpart.py",
    "../_base_/schedules/step-250e.py",
]

model = dict(
    backbone=dict(
        backbone=dict(
            type="PointNet2Backbone",
            num_points=(512, 128),
            radius=(0.2, 0.4),
            num_samples=(64, 64),
            sa_channels=((64, 64, 128), (128, 128, 256)),
            global_sa_channels=(256, 512, 1024),
            fp_channels=((256, 256), (256, 128), (128, 128, 128, 128)),
            in_channels=3,
            input_skip=True,
        )
    ),
    decode_head=dict(channels=128, num_classes=50, dropout_ratio=0.5),
)
auto_scale_lr = dict(enable=False, base_batch_size=32)
