# What the config of `msta3d prepare custom` inherits. That one sets the classes and the folder.
_base_ = [
    "../_base_/models/starter.py",
    "../_base_/datasets/synthetic.py",
    "../_base_/schedules/warm-poly-256e.py",
    "../_base_/default_runtime.py",
]

finetune_from = "prompted"  # The starter with the prompt heads, which come along frozen.

load = _base_.load + _base_.add_geometry
augment, pack = _base_.starter_augment, _base_.starter_pack
crop = [dict(type="SuperpointCrop", max_points=250_000)]
weigh = [dict(type="WeighSuperpoints")]
train_pipeline, test_pipeline = load + augment + crop + pack + weigh, load + pack
labels = dict(label_set="starter", structure=True)
train_dataloader = dict(dataset=dict(labels, pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(labels, pipeline=test_pipeline))
tta_pipeline = [*_base_.load, dict(type="TurnedViews", pipeline=_base_.add_geometry + pack)]
test_evaluator = [*_base_.test_evaluator, dict(type="IndoorPanopticMetric")]

model = _base_.model
# Agreement tells that a mask is some object, and would raise those of no class over the threshold.
model.post_processor.agreement = False
model.test_cfg.passes = 1  # So `msta3d segment` gives what validation has scored.
# A checkpoint of another network, such as an earlier starter's, brings its own in place of this.
default_network = dict(model=model, pipeline=test_pipeline)

optim_wrapper = dict(optimizer=dict(lr=3e-4))
custom_hooks = [dict(type="FreezeNormHook")]
# A few rooms are overfitted early, so validation looks often for the best checkpoint.
train_cfg = dict(max_epochs=64, val_interval=4)
default_hooks = dict(
    checkpoint=dict(interval=8),
    structure=dict(type="KeepStructureHook"),
    start=dict(type="ValidateStartHook"),
)
auto_scale_lr = dict(enable=False, base_batch_size=1)
