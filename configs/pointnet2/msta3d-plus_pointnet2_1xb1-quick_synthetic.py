# The small MSTA3D+ on a narrow PointNet++.
_base_ = ["../msta3d_plus/msta3d-plus_unet_1xb1-quick_synthetic.py"]

model = dict(
    backbone=dict(
        _delete_=True,
        type="PointNet2Backbone",
        num_points=None,
        radius=(0.25, 0.5, 1.0, 2.0),
        num_samples=(16, 16, 16, 16),
        sa_channels=((16, 32), (32, 48), (48, 64), (64, 96)),
        fp_channels=((64,), (48,), (32,), (32, 32)),
        input_skip=True,
        in_channels=5,
        use_xyz=False,
        voxel_size=0.08,
    )
)
