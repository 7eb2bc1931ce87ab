# MSTA3D on Point Transformer at its published size.
_base_ = ["../msta3d/msta3d_unet_1xb2-512e_scannet.py"]

recipe_starts_from = None
model = dict(backbone=dict(_delete_=True, type="PointTransformerBackbone", voxel_size=0.04))
