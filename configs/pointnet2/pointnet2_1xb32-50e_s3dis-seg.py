# mmdet3d's recipe.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/s3dis-seg.py",
    "mmdet3d::_base_/schedules/seg-cosine-50e.py",
    "../_base_/point_runtime.py",
]

model = dict(
    backbone=dict(backbone=dict(type="PointNet2Backbone", in_channels=9)),
    decode_head=dict(channels=128, num_classes=13, ignore_index=13, dropout_ratio=0.5),
    test_cfg=_base_.slide,
)
train_dataloader = dict(batch_size=32)
train_cfg = dict(val_interval=2)
