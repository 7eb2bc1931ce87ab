# ShapeNetPart's 50 parts. Training takes 2,048 points, and the validation shapes too: the usual
# protocol, not checked against the paper.
dataset = dict(
    type="ShapePartDataset",
    data_root="data/shapenetcore_partanno_segmentation_benchmark_v0_normal",
    up_axis="y",
)
pack = dict(
    type="Pack3DDetInputs",
    keys=["points", "pts_semantic_mask"],
    meta_keys=["lidar_path", "category"],
)
jitter = dict(type="RandomJitterPoints", jitter_std=0.01, clip_range=0.05)
train_pipeline = [dict(type="FixedSizeSample", num_points=2048), jitter, pack]
test_pipeline = [pack]
train_dataloader = dict(
    batch_size=32,
    num_workers=4,
    persistent_workers=True,  # They keep the shapes that they have read.
    drop_last=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(**dataset, split=["train", "val"], pipeline=train_pipeline),
)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    num_workers=2,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(**dataset, split="test", pipeline=test_pipeline, test_mode=True),
)
val_evaluator = test_evaluator = dict(type="PartIoUMetric")
del dataset
