# mmdet3d's recipe, without its class weights.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/scannet-seg.py",
    "mmdet3d::_base_/schedules/seg-cosine-200e.py",
    "../_base_/point_runtime.py",
]

model = dict(
    backbone=dict(backbone=dict(type="PointNet2Backbone", in_channels=6)),
    decode_head=dict(channels=128, num_classes=20, ignore_index=20, dropout_ratio=0.5),
    test_cfg=_base_.slide,
)
train_dataloader = dict(batch_size=32)
train_cfg = dict(val_interval=5)
