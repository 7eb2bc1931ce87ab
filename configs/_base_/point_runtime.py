# For tasks without objects. Some benchmarks validate on their test split, so none picks a best.
_base_ = ["./default_runtime.py"]

_base_.default_hooks.pop("visualization")
default_hooks = dict(checkpoint=dict(save_best=None))
