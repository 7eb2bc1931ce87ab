# A narrow PointNet++ that classifies generated objects.
_base_ = ["../_base_/quick/cls.py", "../_base_/models/pointnet2-narrow.py"]

model = dict(backbone=_base_.for_shapes)
auto_scale_lr = dict(enable=False, base_batch_size=16)
