# MSTA3D on PointNet++ at its published size.
_base_ = ["../msta3d/msta3d_unet_1xb2-512e_scannet.py"]

recipe_starts_from = None
model = dict(
    backbone=dict(
        _delete_=True, type="PointNet2Backbone", voxel_size=0.04, num_points=None, input_skip=True
    )
)
