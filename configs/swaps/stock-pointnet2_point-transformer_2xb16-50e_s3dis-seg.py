# One of our backbones in mmdet3d's own config, with its data, schedule, runner and sliding test.
_base_ = ["mmdet3d::pointnet2/pointnet2_ssg_2xb16-cosine-50e_s3dis-seg.py"]

custom_imports = dict(imports=["msta3d.plugin"])
model = dict(
    backbone=dict(
        _delete_=True,
        type="DenseBackboneAdapter",
        backbone=dict(type="PointTransformerBackbone", in_channels=9),
    ),
    # Its own head holds PointNet++'s feature propagation.
    decode_head=dict(
        _delete_=True,
        type="PointwiseHead",
        channels=32,
        num_classes=13,
        ignore_index=13,
        dropout_ratio=0.0,
    ),
)
