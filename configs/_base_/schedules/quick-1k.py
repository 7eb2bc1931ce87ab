# For generated data on a CPU. The rate follows train_cfg.max_iters.
_base_ = ["./warm-poly-256e.py", "../point_runtime.py"]

optim_wrapper = dict(optimizer=dict(lr=1e-2, weight_decay=0.01))
train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=1000, val_interval=1000)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=1000))
log_processor = dict(by_epoch=False)
