# A narrow PointNet on the parts of generated objects.
_base_ = ["../_base_/quick/part.py", "../_base_/models/pointnet-narrow.py"]

model = dict(
    backbone=dict(
        backbone=dict(_base_.for_shapes, decoder_channels=(64, 32), global_norm_cfg=dict(type="LN"))
    ),
    decode_head=dict(channels=32),
    loss_regularization=dict(type="TNetPenalty", loss_weight=0.001),
)
auto_scale_lr = dict(enable=False, base_batch_size=4)
