# The authors' recipe.
_base_ = [
    "../_base_/models/msta3d.py",
    "../_base_/datasets/scannet200.py",
    "../_base_/schedules/poly-512e.py",
    "../_base_/default_runtime.py",
]

recipe_starts_from = "SSTNet's backbone"  # A run warns unless `backbone_from` names it.

model = dict(decoder=dict(num_classes=198))
train_cfg = dict(max_epochs=352)
auto_scale_lr = dict(enable=False, base_batch_size=2)
