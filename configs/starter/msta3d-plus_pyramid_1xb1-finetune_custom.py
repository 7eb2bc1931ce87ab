# What the config of `msta3d prepare custom` inherits. That one sets the classes and the folder.
_base_ = [
    "../_base_/models/starter.py",
    "../_base_/datasets/synthetic.py",
    "../_base_/schedules/warm-poly-256e.py",
    "../_base_/default_runtime.py",
]

finetune_from = "starter"

load = _base_.load + _base_.add_geometry
augment, pack = _base_.starter_augment, _base_.starter_pack
crop = [dict(type="SuperpointCrop", max_points=250_000)]
weigh = [dict(type="WeighSuperpoints")]
train_pipeline, test_pipeline = load + augment + crop + pack + weigh, load + pack
train_dataloader = dict(dataset=dict(structure=True, pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(structure=True, pipeline=test_pipeline))
tta_pipeline = [*_base_.load, dict(type="TurnedViews", pipeline=_base_.add_geometry + pack)]
test_evaluator = [*_base_.test_evaluator, dict(type="IndoorPanopticMetric")]

# The starter has no such head, so it starts afresh, and leaves the starter's features alone.
model = dict(heads=dict(semantic=dict(type="SemanticHead", detach=True)))

optim_wrapper = dict(optimizer=dict(lr=3e-4))
custom_hooks = [dict(type="FreezeNormHook")]
# A few rooms are overfitted early, so validation looks often for the best checkpoint.
train_cfg = dict(max_epochs=64, val_interval=4)
default_hooks = dict(checkpoint=dict(interval=8))
auto_scale_lr = dict(enable=False, base_batch_size=1)
