# The small MSTA3D+ on a narrow PointNet.
_base_ = ["../msta3d_plus/msta3d-plus_unet_1xb1-quick_synthetic.py"]

model = dict(
    backbone=dict(
        _delete_=True,
        type="PointNetBackbone",
        local_channels=(32, 32),
        encoder_channels=(64, 128),
        tnet_channels=None,  # As in the published network for rooms.
        decoder_channels=(64, 32),
        global_norm_cfg=dict(type="LN"),
        in_channels=5,
        use_xyz=False,
        voxel_size=0.08,
    ),
)
