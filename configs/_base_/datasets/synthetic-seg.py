# ScanNet's 20 classes on the whole rooms of `msta3d generate data/synthetic`.
_base_ = ["./scannet-seg.py"]

data_root = "data/synthetic"
train_pipeline = [
    *_base_.load,
    dict(type="FixedSizeSample", num_points=24_000),
    dict(type="RandomLinearMap", jitter_std=0.02),
    dict(type="SymmetricColor"),
    _base_.train_pipeline[-1],
]
test_pipeline = [*_base_.load, dict(type="SymmetricColor"), _base_.test_pipeline[-1]]
in_process = dict(num_workers=0, persistent_workers=False)
train_dataloader = dict(
    **in_process,
    batch_size=1,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(data_root=data_root, pipeline=train_pipeline),
)
val_dataloader = dict(**in_process, dataset=dict(data_root=data_root, pipeline=test_pipeline))
test_dataloader = dict(
    **in_process,
    dataset=dict(data_root=data_root, pipeline=test_pipeline, ann_file="scannet_infos_test.pkl"),
)
del in_process
