# CAT-Seg's recipe. It counts steps, so this also adapts the runtime's hooks.
_base_ = ["../default_runtime.py"]

optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=2e-4, weight_decay=1e-4),
    paramwise_cfg=dict(custom_keys={"encoder.": dict(lr_mult=0.01)}),
    clip_grad=dict(max_norm=0.01),
)
param_scheduler = [dict(type="CosineAnnealingLR", by_epoch=False)]
train_cfg = dict(type="IterBasedTrainLoop", max_iters=80_000, val_interval=5000)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

custom_hooks = [dict(type="CostCalibrationHook")]
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=5000, save_best="mIoU"))
log_processor = dict(by_epoch=False)
