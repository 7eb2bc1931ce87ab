# MSTA3D+ at full size, from scratch. Its accuracy on this dataset is unmeasured.
_base_ = [
    "../_base_/models/msta3d-plus-full.py",
    "../_base_/datasets/scannet.py",
    "../_base_/schedules/warm-poly-256e.py",
    "../_base_/default_runtime.py",
]

load = _base_.load + _base_.add_geometry
train_pipeline, test_pipeline = load + _base_.augment, load + _base_.normalize
train_dataloader = dict(dataset=dict(structure=True, pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(structure=True, pipeline=test_pipeline))
tta_pipeline = [
    *_base_.load,
    dict(type="TurnedViews", pipeline=_base_.add_geometry + _base_.normalize),
]
# The benchmark scores 20 classes, of which the ceiling is none.
test_evaluator = [*_base_.test_evaluator, dict(type="IndoorPanopticMetric", ignore=["ceiling"])]

model = dict(heads=_base_.semantic_head)
auto_scale_lr = dict(enable=False, base_batch_size=2)
