# A narrow Point Transformer on generated rooms.
_base_ = ["../_base_/quick/seg.py", "../_base_/models/point-transformer-narrow.py"]

model = dict(
    backbone=dict(backbone=dict(_base_.for_rooms, voxel_size=0.1)), decode_head=dict(channels=16)
)
auto_scale_lr = dict(enable=False, base_batch_size=1)
