# Our model with mmdet3d's dataset, transforms, runner, hooks and metric. Two steps are ours: those
# that load and pack the superpoints.
_base_ = ["../_base_/models/msta3d-small.py", "mmdet3d::_base_/default_runtime.py"]

custom_imports = dict(imports=["msta3d.plugin"])

load = [
    dict(type="LoadPointsFromFile", coord_type="DEPTH", use_color=True, load_dim=6, use_dim=6),
    dict(
        type="LoadAnnotations3D",
        with_bbox_3d=False,
        with_label_3d=False,
        with_mask_3d=True,
        with_seg_3d=True,
    ),
    dict(type="LoadSuperpoints"),
    dict(type="PointSegClassMapping"),
    dict(type="NormalizePointsColor", color_mean=[127.5, 127.5, 127.5]),
]
augment = [
    dict(type="PointsRangeFilter", point_cloud_range=[-20, -20, -5, 20, 20, 5]),
    dict(type="PointSample", num_points=40_000),
    dict(type="RandomFlip3D", sync_2d=False, flip_ratio_bev_horizontal=0.5),
    dict(type="GlobalRotScaleTrans", rot_range=[-3.1416, 3.1416], scale_ratio_range=[0.9, 1.1]),
    dict(type="PointShuffle"),
]
pack = [dict(type="PackSuperpointInputs")]
train_pipeline, test_pipeline = load + augment + pack, load + pack

# The dataset does not start without `metainfo`. These are its own names.
classes = ["cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf", "picture"]
classes += ["counter", "desk", "curtain", "refrigerator", "showercurtrain", "toilet", "sink"]
classes += ["bathtub", "garbagebin"]
dataset = dict(
    type="ScanNetInstanceSegDataset",
    data_root="data/synthetic",
    metainfo=dict(classes=classes),
    data_prefix=dict(
        pts="points", pts_instance_mask="instance_mask", pts_semantic_mask="semantic_mask"
    ),
)
train_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(dataset, ann_file="scannet_infos_train.pkl", pipeline=train_pipeline),
)
auto_scale_lr = dict(enable=False, base_batch_size=1)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(dataset, ann_file="scannet_infos_val.pkl", pipeline=test_pipeline, test_mode=True),
)
val_evaluator = test_evaluator = dict(type="InstanceSegMetric")
del dataset

optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=5e-4, weight_decay=0.05),
    clip_grad=dict(max_norm=10),
)
param_scheduler = dict(type="CosineAnnealingLR")
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=10, val_interval=5)
val_cfg, test_cfg = dict(type="ValLoop"), dict(type="TestLoop")
default_hooks = dict(checkpoint=dict(interval=5))
