# A narrow PointNet on blocks of generated rooms. Its one maximum says little about a whole room.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/synthetic-seg.py",
    "../_base_/schedules/quick-1k.py",
]

model = dict(
    backbone=dict(
        backbone=dict(
            type="PointNetBackbone",
            local_channels=(32, 32),
            encoder_channels=(64, 128),
            tnet_channels=None,  # As in the published network for rooms.
            decoder_channels=(64, 32),
        )
    ),
    decode_head=dict(channels=32, num_classes=20, ignore_index=20),
    test_cfg=dict(_base_.slide, num_points=512, block_size=1.0),
)
block = dict(
    type="IndoorPatchPointSample",
    num_points=512,
    block_size=1.0,
    enlarge_size=0.0,
    min_unique_num=50,
)
train_dataloader = dict(
    batch_size=8, dataset=dict(pipeline=[*_base_.load, block, *_base_.train_pipeline[-3:]])
)
