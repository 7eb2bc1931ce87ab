# The authors' recipe. They start from SSTNet's backbone: set `backbone_from` (docs/training.md).
_base_ = [
    "../_base_/models/msta3d.py",
    "../_base_/datasets/scannet200.py",
    "../_base_/schedules/poly-512e.py",
    "../_base_/default_runtime.py",
]

model = dict(decoder=dict(num_classes=198))
train_cfg = dict(max_epochs=352)
