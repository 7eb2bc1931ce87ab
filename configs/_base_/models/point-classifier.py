# A class for each shape. A config adds the backbone's type and the number of classes.
model = dict(
    type="PointClassifier",
    data_preprocessor=dict(type="Det3DDataPreprocessor"),
    backbone=dict(in_channels=3, encoder_only=True),
    head=dict(type="ShapeHead"),
)
