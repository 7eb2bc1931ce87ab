# The authors' PointNet for blocks of rooms. A config adds the input's width and the classes.
_base_ = ["./point-segmentor.py"]

model = dict(
    backbone=dict(
        backbone=dict(
            type="PointNetBackbone",
            local_channels=(64, 64, 64, 128, 1024),
            encoder_channels=(),
            context_channels=(256, 128),
            decoder_channels=(512, 256),
            tnet_channels=None,
        )
    ),
    decode_head=dict(channels=256, dropout_ratio=0.3),
)
