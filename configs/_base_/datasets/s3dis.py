_base_ = ["./scannet.py"]

# Rooms hold about a million points, many to a voxel. Testing keeps them all.
augment = [dict(type="SuperpointSample", num_points=250_000), *_base_.augment]
train_pipeline = _base_.load + augment
s3dis = dict(data_root="data/s3dis", label_set="s3dis")
train_dataloader = dict(
    dataset=dict(
        **s3dis,
        ann_file=[f"s3dis_infos_Area_{area}.pkl" for area in (1, 2, 3, 4, 6)],
        pipeline=train_pipeline,
    )
)
val_dataloader = dict(dataset=dict(**s3dis, ann_file=["s3dis_infos_Area_5.pkl"]))
test_dataloader = val_dataloader
val_evaluator = [_base_.val_evaluator, dict(type="CoverageMetric", score_thr=0.3)]
test_evaluator = val_evaluator + _base_.test_evaluator[1:]
del s3dis
