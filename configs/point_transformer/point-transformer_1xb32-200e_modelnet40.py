# Pointcept's head. The paper's schedule, unchecked; the batch and augmentation are our choice.
_base_ = [
    "../_base_/models/point-classifier.py",
    "../_base_/datasets/modelnet40.py",
    "../_base_/schedules/sgd-200e.py",
]

model = dict(
    backbone=dict(type="PointTransformerBackbone"),
    head=dict(num_classes=40, channels=(256, 128), dropout_ratio=0.5),
)
auto_scale_lr = dict(enable=False, base_batch_size=32)
