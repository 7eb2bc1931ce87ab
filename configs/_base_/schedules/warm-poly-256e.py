_base_ = ["./poly-512e.py"]

optim_wrapper = dict(optimizer=dict(lr=3e-4), clip_grad=dict(max_norm=10))
# The rate changes with every step, so a run of few epochs also ends near zero.
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=50),
    dict(type="PolyToEndLR", power=0.9, by_epoch=False),
]
train_cfg = dict(max_epochs=256)
