# A narrow PointNet on the parts of generated objects.
_base_ = [
    "../_base_/models/point-segmentor.py",
    "../_base_/datasets/synthetic-part.py",
    "../_base_/schedules/quick-1k.py",
]

model = dict(
    backbone=dict(
        backbone=dict(
            type="PointNetBackbone",
            local_channels=(32, 32),
            encoder_channels=(64, 128),
            tnet_channels=((32, 64), (32,)),
            decoder_channels=(64, 32),
            global_norm_cfg=dict(type="LN"),
            in_channels=3,
        )
    ),
    decode_head=dict(channels=32, num_classes=10),
    loss_regularization=dict(type="TNetPenalty", loss_weight=0.001),
)
