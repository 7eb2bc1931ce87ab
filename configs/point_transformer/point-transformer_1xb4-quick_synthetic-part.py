# A narrow Point Transformer on the parts of generated objects.
_base_ = ["../_base_/quick/part.py", "../_base_/models/point-transformer-narrow.py"]

model = dict(backbone=dict(backbone=_base_.for_shapes), decode_head=dict(channels=16))
auto_scale_lr = dict(enable=False, base_batch_size=4)
