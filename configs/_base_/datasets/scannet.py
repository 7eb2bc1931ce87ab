load_points = dict(
    type="LoadPointsFromFile", coord_type="DEPTH", use_color=True, load_dim=6, use_dim=6
)
load_labels = [
    dict(
        type="LoadAnnotations3D",
        with_bbox_3d=False,
        with_label_3d=False,
        with_mask_3d=True,
        with_seg_3d=True,
    ),
    dict(type="InstanceClassMapping"),
]
load = [load_points, *load_labels, dict(type="LoadSuperpoints")]
augment = [
    dict(type="RandomBrightness"),
    dict(type="SymmetricColor"),
    dict(type="RandomLinearMap"),
    dict(type="CenterPoints"),
    dict(type="ElasticDistortion"),
    dict(type="SuperpointCrop", max_points=250_000),
    dict(type="PackSuperpointInputs"),
]
normalize = [
    dict(type="SymmetricColor"),
    dict(type="CenterPoints"),
    dict(type="PackSuperpointInputs"),
]
train_pipeline, test_pipeline = load + augment, load + normalize

dataset = dict(type="SuperpointInstanceDataset", data_root="data/scannet", label_set="scannet")
train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    persistent_workers=True,
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**dataset, ann_file="scannet_infos_train.pkl", pipeline=train_pipeline),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        **dataset, ann_file="scannet_infos_val.pkl", pipeline=test_pipeline, test_mode=True
    ),
)
test_dataloader = val_dataloader
val_evaluator = dict(type="OverlapInstanceSegMetric")
test_evaluator = [
    val_evaluator,
    dict(type="OverlapInstanceSegMetric", class_agnostic=True),
    dict(type="InstanceBoxMetric"),
]
# For `mim test --tta`. A config that changes the test pipeline changes this one alike.
tta_model = dict(type="InstanceTTAModel")
tta_pipeline = [*load, dict(type="TurnedViews", pipeline=normalize)]
del dataset
