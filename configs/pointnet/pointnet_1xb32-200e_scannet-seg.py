# The network for S3DIS, with mmdet3d's recipe for PointNet++ on ScanNet.
_base_ = [
    "../_base_/models/pointnet-blocks.py",
    "../_base_/datasets/scannet-seg.py",
    "mmdet3d::_base_/schedules/seg-cosine-200e.py",
    "../_base_/point_runtime.py",
]

model = dict(
    backbone=dict(backbone=dict(in_channels=6)),
    decode_head=dict(num_classes=20, ignore_index=20),
    test_cfg=_base_.slide,
)
train_dataloader = dict(batch_size=32)
train_cfg = dict(val_interval=5)
