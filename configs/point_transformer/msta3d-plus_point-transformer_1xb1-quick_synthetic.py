# The small MSTA3D+ on a narrow Point Transformer.
_base_ = ["../msta3d_plus/msta3d-plus_unet_1xb1-quick_synthetic.py"]

model = dict(
    backbone=dict(
        _delete_=True,
        type="PointTransformerBackbone",
        channels=(16, 32, 48, 64, 96),
        num_blocks=(1, 1, 1, 1, 1),
        num_samples=(8, 8, 8, 8, 8),
        in_channels=5,
        use_xyz=False,
        voxel_size=0.08,
    )
)
