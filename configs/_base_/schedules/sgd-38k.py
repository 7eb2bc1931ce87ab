# Point Transformer's schedule for S3DIS: 100 epochs of 30 passes over 204 rooms, in batches of 16.
_base_ = ["./sgd-200e.py"]

optim_wrapper = dict(optimizer=dict(lr=0.5))
param_scheduler = dict(milestones=[22_950, 30_600], by_epoch=False)
train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=38_250, val_interval=3825)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=765))
log_processor = dict(by_epoch=False)
