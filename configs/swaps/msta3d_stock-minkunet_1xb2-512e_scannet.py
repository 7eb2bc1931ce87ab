# MSTA3D on mmdet3d's MinkUNet. It needs spconv, and for training CUDA.
_base_ = ["../msta3d/msta3d_unet_1xb2-512e_scannet.py"]

recipe_starts_from = None
model = dict(
    backbone=dict(
        _delete_=True,
        type="MinkUNetAdapter",
        voxel_size=0.02,
        backbone=dict(
            type="MinkUNetBackbone",
            in_channels=6,
            encoder_channels=[32, 64, 128, 256],
            decoder_channels=[256, 128, 96, 96],
            sparseconv_backend="spconv",
        ),
    )
)
