# Our instance head on mmdet3d's PointNet++, trained with its semantic head. That backbone needs
# CUDA and compiled mmcv.
_base_ = [
    "mmdet3d::pointnet2/pointnet2_ssg_2xb16-cosine-50e_s3dis-seg.py",
    "../_base_/models/instance-head.py",
]

custom_imports = dict(imports=["msta3d.plugin"])
_base_.instance_head.decoder.num_classes = 13
model = dict(
    type="JointEncoderDecoder3D",
    backbone=dict(in_channels=6, num_points=(8192, 2048, 512, 128)),
    auxiliary_head=dict(**_base_.instance_head, in_channels=(64, 128, 256, 512)),
    test_cfg=dict(_delete_=True, mode="whole"),
)

# Objects need whole rooms, with instance labels and superpoints.
load = [
    _base_.train_pipeline[0],
    dict(_base_.train_pipeline[1], with_mask_3d=True),
    dict(type="InstanceClassMapping"),
    dict(type="LoadSuperpoints"),
]
normalize = [
    dict(type="SymmetricColor"),
    dict(type="CenterPoints"),
    dict(type="PackSuperpointInputs", keys=("points", "pts_semantic_mask")),
]
augment = [dict(type="FixedSizeSample", num_points=80_000), dict(type="RandomLinearMap")]
train_pipeline, test_pipeline = load + augment + normalize, load + augment[:1] + normalize
rooms = dict(
    _delete_=True, type="SuperpointInstanceDataset", data_root="data/s3dis", label_set="s3dis"
)
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        **rooms,
        ann_file=_base_.train_dataloader.dataset.ann_files,
        pipeline=train_pipeline,
    ),
)
auto_scale_lr = dict(enable=False, base_batch_size=8)
# That backbone depends on the points' density and order, so scores are on such a sample too.
val_dataloader = test_dataloader = dict(
    dataset=dict(
        **rooms,
        ann_file=_base_.test_dataloader.dataset.ann_files,
        pipeline=test_pipeline,
        test_mode=True,
    )
)
_base_.val_evaluator = _base_.test_evaluator = [
    dict(type="SegMetric"),
    dict(type="OverlapInstanceSegMetric"),
]
optim_wrapper = dict(clip_grad=dict(_delete_=True, max_norm=10))
del rooms
