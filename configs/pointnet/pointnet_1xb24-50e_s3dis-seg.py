# The authors' network for S3DIS, on mmdet3d's blocks. Their batch and schedule are unchecked.
_base_ = [
    "../_base_/models/pointnet-blocks.py",
    "../_base_/datasets/s3dis-seg.py",
    "../_base_/schedules/step-250e.py",
]

model = dict(
    backbone=dict(backbone=dict(in_channels=9)),
    decode_head=dict(num_classes=13, ignore_index=13),
    test_cfg=_base_.slide,
)
train_dataloader = dict(batch_size=24)
auto_scale_lr = dict(enable=False, base_batch_size=24)
param_scheduler = dict(step_size=12_500, gamma=0.5)  # Every 300,000 blocks.
train_cfg = dict(max_epochs=50)
