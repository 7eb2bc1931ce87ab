# MSTA3D on PointNet at its published size.
_base_ = ["../msta3d/msta3d_unet_1xb2-512e_scannet.py"]

recipe_starts_from = None
model = dict(
    backbone=dict(
        _delete_=True, type="PointNetBackbone", voxel_size=0.04, global_norm_cfg=dict(type="LN")
    ),
    loss_regularization=dict(type="TNetPenalty", loss_weight=0.001),
)
