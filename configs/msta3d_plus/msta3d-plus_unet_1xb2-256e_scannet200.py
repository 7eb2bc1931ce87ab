# MSTA3D+ at full size, from scratch. Its accuracy on this dataset is unmeasured.
_base_ = [
    "../_base_/models/msta3d-plus.py",
    "../_base_/datasets/scannet200.py",
    "../_base_/schedules/warm-poly-256e.py",
    "../_base_/default_runtime.py",
]

load = _base_.load + _base_.add_geometry
train_pipeline, test_pipeline = load + _base_.augment, load + _base_.normalize
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

model = dict(decoder=dict(num_classes=198), post_processor=dict(topk=300))
