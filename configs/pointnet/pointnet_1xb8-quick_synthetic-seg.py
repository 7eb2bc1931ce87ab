# A narrow PointNet on blocks of generated rooms. Its one maximum says little about a whole room.
_base_ = ["../_base_/quick/seg.py", "../_base_/models/pointnet-narrow.py"]

model = dict(
    backbone=dict(backbone=_base_.for_rooms),
    decode_head=dict(channels=32),
    test_cfg=dict(_base_.slide, num_points=512, block_size=1.0),
)
block = dict(
    type="IndoorPatchPointSample",
    num_points=512,
    block_size=1.0,
    enlarge_size=0.0,
    min_unique_num=50,
)
train_pipeline = [*_base_.load, block, *_base_.train_pipeline[-3:]]
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
auto_scale_lr = dict(enable=False, base_batch_size=8)
