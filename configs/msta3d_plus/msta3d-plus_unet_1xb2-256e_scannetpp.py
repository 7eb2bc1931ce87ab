# ScanNet's recipe on ScanNet++. It has not been run on the real release.
_base_ = ["./msta3d-plus_unet_1xb2-256e_scannet.py"]

# Meshes have a million vertices or more, many to a voxel. Testing keeps them all.
augment = [dict(type="SuperpointSample", num_points=250_000), *_base_.augment]
train_pipeline = _base_.load + augment
# The classes are the release's, which the info files state.
scannetpp = dict(data_root="data/scannetpp", label_set=None)
train_dataloader = dict(
    dataset=dict(**scannetpp, ann_file="scannetpp_infos_train.pkl", pipeline=train_pipeline)
)
val_dataloader = test_dataloader = dict(
    dataset=dict(**scannetpp, ann_file="scannetpp_infos_val.pkl")
)
test_evaluator = [*_base_.test_evaluator[:-1], dict(type="IndoorPanopticMetric")]

model = dict(decoder=dict(num_classes=84), post_processor=dict(topk=300))
del scannetpp
