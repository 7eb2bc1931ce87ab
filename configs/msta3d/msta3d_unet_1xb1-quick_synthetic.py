# The paper's model, small, on generated rooms.
_base_ = [
    "../_base_/models/msta3d-small.py",
    "../_base_/datasets/synthetic.py",
    "../_base_/schedules/poly-512e.py",
    "../_base_/default_runtime.py",
]

optim_wrapper = dict(optimizer=dict(lr=5e-4), clip_grad=dict(max_norm=10))
train_cfg = dict(max_epochs=10, val_interval=5)
auto_scale_lr = dict(enable=False, base_batch_size=1)
