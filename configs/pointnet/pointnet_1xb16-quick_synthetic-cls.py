# A narrow PointNet that classifies generated objects.
_base_ = ["../_base_/quick/cls.py", "../_base_/models/pointnet-narrow.py"]

model = dict(
    backbone=_base_.for_shapes, loss_regularization=dict(type="TNetPenalty", loss_weight=0.001)
)
auto_scale_lr = dict(enable=False, base_batch_size=16)
