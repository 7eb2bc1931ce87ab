# The authors' recipe on whole rooms, with a colour jitter of our own.
# If memory is short, set the backbone's with_cp=True.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/s3dis-seg.py",
    "../_base_/schedules/sgd-38k.py",
]

model = dict(
    backbone=dict(backbone=dict(type="PointTransformerBackbone", in_channels=6, voxel_size=0.04)),
    decode_head=dict(channels=32, num_classes=13, ignore_index=13),
)
load = _base_.train_pipeline[:3]
normalize = [dict(type="SymmetricColor"), dict(type="CenterPoints")]
train_pipeline = [
    *load,
    dict(type="GlobalRotScaleTrans", rot_range=[0, 0], scale_ratio_range=[0.9, 1.1]),
    dict(type="SphereCrop", voxel_size=0.04, max_voxels=80_000),
    dict(type="FixedSizeSample", num_points=320_000),  # The backbone merges a voxel's points.
    dict(type="RandomBrightness", shift_std=10.0),
    *normalize,
    _base_.train_pipeline[-1],
]
test_pipeline = [*load, *normalize, _base_.test_pipeline[-1]]
train_dataloader = dict(
    batch_size=16, sampler=dict(type="InfiniteSampler"), dataset=dict(pipeline=train_pipeline)
)
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
