# What the config of `msta3d prepare custom` inherits. That one sets the classes and the folder.
_base_ = ["./msta3d-plus_unet_1xb1-quick_synthetic.py"]

train_cfg = dict(max_epochs=256, val_interval=32)
default_hooks = dict(checkpoint=dict(interval=8))
