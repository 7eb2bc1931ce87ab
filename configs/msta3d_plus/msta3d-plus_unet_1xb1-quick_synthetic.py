# MSTA3D+, small, on generated rooms: what the quick start trains.
_base_ = [
    "../_base_/models/msta3d-plus-small.py",
    "../_base_/datasets/synthetic.py",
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
test_evaluator = [*_base_.test_evaluator, dict(type="IndoorPanopticMetric")]

model = dict(heads=_base_.semantic_head)

optim_wrapper = dict(optimizer=dict(lr=2e-3))
train_cfg = dict(max_epochs=10, val_interval=5)
auto_scale_lr = dict(enable=False, base_batch_size=1)
