# A narrow PointNet++ on the parts of generated objects.
_base_ = ["../_base_/quick/part.py", "../_base_/models/pointnet2-narrow.py"]

model = dict(
    backbone=dict(
        backbone=dict(_base_.for_shapes, fp_channels=((64,), (32,), (32, 32)), input_skip=True)
    ),
    decode_head=dict(channels=32),
)
auto_scale_lr = dict(enable=False, base_batch_size=4)
