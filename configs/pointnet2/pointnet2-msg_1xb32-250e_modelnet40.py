# Multi-scale grouping.
_base_ = ["./pointnet2_1xb32-250e_modelnet40.py"]

model = dict(
    backbone=dict(
        radius=((0.1, 0.2, 0.4), (0.2, 0.4, 0.8)),
        num_samples=((16, 32, 128), (32, 64, 128)),
        sa_channels=(
            ((32, 32, 64), (64, 64, 128), (64, 96, 128)),
            ((64, 64, 128), (128, 128, 256), (128, 128, 256)),
        ),
    ),
    head=dict(dropout_ratio=0.6),
)
