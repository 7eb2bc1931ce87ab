# The quick start's model for own data: `msta3d prepare custom --base` takes this name.
_base_ = ["./msta3d-plus_unet_1xb1-quick_synthetic.py"]

train_cfg = dict(max_epochs=256, val_interval=32)
default_hooks = dict(checkpoint=dict(interval=8))
