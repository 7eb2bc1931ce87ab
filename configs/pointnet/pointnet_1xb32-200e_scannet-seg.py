# The network for S3DIS, with mmdet3d's recipe for PointNet++ on ScanNet.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/scannet-seg.py",
    "mmdet3d::_base_/schedules/seg-cosine-200e.py",
    "../_base_/point_runtime.py",
]

model = dict(
    backbone=dict(
        backbone=dict(
            type="PointNetBackbone",
            in_channels=6,
            local_channels=(64, 64, 64, 128, 1024),
            encoder_channels=(),
            context_channels=(256, 128),
            decoder_channels=(512, 256),
            tnet_channels=None,
        )
    ),
    decode_head=dict(channels=256, num_classes=20, ignore_index=20, dropout_ratio=0.3),
    test_cfg=_base_.slide,
)
train_dataloader = dict(batch_size=32)
train_cfg = dict(val_interval=5)
