# data_root may also hold the OFF meshes of the first release.
dataset = dict(type="ShapeDataset", data_root="data/modelnet40_normal_resampled", num_points=1024)
pack = dict(
    type="Pack3DDetInputs", keys=["points", "gt_labels_3d"], meta_keys=["lidar_path", "num_classes"]
)
train_pipeline = [
    dict(type="RandomLinearMap", jitter_std=0.0),  # A turn about z, and half the time a flip.
    dict(type="RandomJitterPoints", jitter_std=0.01, clip_range=0.05),
    pack,
]
test_pipeline = [pack]
train_dataloader = dict(
    batch_size=32,
    num_workers=4,
    persistent_workers=True,  # They keep the shapes that they have read.
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**dataset, split="train", pipeline=train_pipeline),
)
val_dataloader = test_dataloader = dict(
    batch_size=32,
    num_workers=2,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**dataset, split="test", pipeline=test_pipeline, test_mode=True),
)
val_evaluator = test_evaluator = dict(type="ShapeAccuracyMetric")
del dataset, pack
