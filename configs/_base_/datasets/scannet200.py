_base_ = ["./scannet.py"]

# Unlike for ScanNetV2, the authors turn each scan onto its walls.
load = [*_base_.load, dict(type="GlobalAlignment", rotation_axis=2)]
train_pipeline, test_pipeline = load + _base_.augment, load + _base_.normalize
scannet200 = dict(data_root="data/scannet200", label_set="scannet200")
train_dataloader = dict(
    dataset=dict(**scannet200, ann_file="scannet200_infos_train.pkl", pipeline=train_pipeline)
)
val_dataloader = dict(
    dataset=dict(**scannet200, ann_file="scannet200_infos_val.pkl", pipeline=test_pipeline)
)
test_dataloader = val_dataloader
tta_pipeline = [*load, dict(type="TurnedViews", pipeline=_base_.normalize)]
del scannet200
