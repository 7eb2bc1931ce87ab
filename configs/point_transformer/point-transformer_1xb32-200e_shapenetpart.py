# The paper's schedule, unchecked; the batch and augmentation are our choice.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/shapenetpart.py",
    "../_base_/schedules/sgd-200e.py",
]

model = dict(
    backbone=dict(backbone=dict(type="PointTransformerBackbone", in_channels=3)),
    decode_head=dict(channels=32, num_classes=50),
)
auto_scale_lr = dict(enable=False, base_batch_size=32)
