# MSTA3D on mmdet3d's PointNet++. It needs CUDA and compiled mmcv.
_base_ = ["../msta3d/msta3d_unet_1xb2-512e_scannet.py"]

recipe_starts_from = None
model = dict(
    backbone=dict(
        _delete_=True,
        type="PointNet2SASSGAdapter",
        voxel_size=0.04,
        backbone=dict(
            type="PointNet2SASSG",
            in_channels=6,
            num_points=(8192, 2048, 512, 128),
            radius=(0.1, 0.2, 0.4, 0.8),
            num_samples=(32, 32, 32, 32),
            sa_channels=((32, 32, 64), (64, 64, 128), (128, 128, 256), (256, 256, 512)),
            fp_channels=((256, 256), (256, 256), (256, 128), (128, 128, 128)),
        ),
    )
)
