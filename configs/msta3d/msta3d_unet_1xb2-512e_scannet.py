# The authors' recipe.
_base_ = [
    "../_base_/models/msta3d.py",
    "../_base_/datasets/scannet.py",
    "../_base_/schedules/poly-512e.py",
    "../_base_/default_runtime.py",
]

recipe_starts_from = "SSTNet's backbone"  # A run warns unless `backbone_from` names it.
auto_scale_lr = dict(enable=False, base_batch_size=2)
