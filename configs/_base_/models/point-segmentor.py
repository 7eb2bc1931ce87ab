# A class for each point. A config adds the backbone, its width and the number of classes.
model = dict(
    type="EncoderDecoder3D",
    data_preprocessor=dict(type="Det3DDataPreprocessor"),
    backbone=dict(type="DenseBackboneAdapter"),
    decode_head=dict(
        type="PointwiseHead",
        dropout_ratio=0.0,
        loss_decode=dict(type="mmdet.CrossEntropyLoss", avg_non_ignore=True),
    ),
    test_cfg=dict(mode="whole"),
)
