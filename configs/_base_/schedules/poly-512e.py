optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=1e-4, weight_decay=0.05))
# The rate in epoch e is lr * (1 - e / max_epochs) ** 0.9.
param_scheduler = dict(type="PolyToEndLR", power=0.9)
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=512, val_interval=16)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
