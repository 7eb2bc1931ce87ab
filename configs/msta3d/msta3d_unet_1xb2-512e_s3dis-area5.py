# Our recipe, since the authors released none: ScanNet's, with the paper's 5 cm voxels.
_base_ = [
    "../_base_/models/msta3d.py",
    "../_base_/datasets/s3dis.py",
    "../_base_/schedules/poly-512e.py",
    "../_base_/default_runtime.py",
]

model = dict(
    backbone=dict(voxel_size=0.05, drop_border=False),
    decoder=dict(num_classes=13),
    # Walls and clutter are instances too, so a room has more of them than in ScanNet.
    post_processor=dict(topk=300),
)
optim_wrapper = dict(clip_grad=dict(max_norm=10))
auto_scale_lr = dict(enable=False, base_batch_size=2)
