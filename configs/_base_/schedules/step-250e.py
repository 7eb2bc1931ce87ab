# PointNet's schedule for shapes: the rate falls by 0.7 every 200,000 shapes, in batches of 32.
_base_ = ["../point_runtime.py"]

optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="Adam", lr=1e-3))
param_scheduler = dict(type="StepLR", step_size=6250, gamma=0.7, by_epoch=False)
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=250, val_interval=10)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
