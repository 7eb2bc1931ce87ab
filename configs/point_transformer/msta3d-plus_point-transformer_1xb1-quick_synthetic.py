# The small MSTA3D+ on a narrow Point Transformer.
_base_ = [
    "../msta3d_plus/msta3d-plus_unet_1xb1-quick_synthetic.py",
    "../_base_/models/point-transformer-narrow.py",
]

model = dict(
    backbone=dict(_base_.for_rooms, _delete_=True, in_channels=5, use_xyz=False, voxel_size=0.08)
)
