# The authors' recipe on whole rooms, with a colour jitter of our own.
# If memory is short, set the backbone's with_cp=True.
_base_ = [
    "../_base_/models/point-transformer-rooms.py",
    "../_base_/datasets/s3dis-seg.py",
    "../_base_/schedules/sgd-38k.py",
]

model = dict(
    backbone=dict(backbone=dict(voxel_size=0.04)), decode_head=dict(num_classes=13, ignore_index=13)
)
load, pack = _base_.train_pipeline[:3], _base_.train_pipeline[-1]
crop = [
    dict(type="SphereCrop", voxel_size=0.04, max_voxels=80_000),
    dict(type="FixedSizeSample", num_points=320_000),  # The backbone merges a voxel's points.
]
train_pipeline = [*load, *_base_.rescale, *crop, *_base_.recolour, *_base_.normalize, pack]
test_pipeline = [*load, *_base_.normalize, _base_.test_pipeline[-1]]
train_dataloader = dict(
    batch_size=16, sampler=dict(type="InfiniteSampler"), dataset=dict(pipeline=train_pipeline)
)
auto_scale_lr = dict(enable=False, base_batch_size=16)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
