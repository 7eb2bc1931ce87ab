# Point Transformer on whole rooms. A config adds the voxel size and the classes.
_base_ = ["./point-segmentor.py"]

# A training pipeline runs these before and after its crop; a test pipeline only normalises.
rescale = [dict(type="GlobalRotScaleTrans", rot_range=[0, 0], scale_ratio_range=[0.9, 1.1])]
recolour = [dict(type="RandomBrightness", shift_std=10.0)]
normalize = [dict(type="SymmetricColor"), dict(type="CenterPoints")]
model = dict(
    backbone=dict(backbone=dict(type="PointTransformerBackbone", in_channels=6)),
    decode_head=dict(channels=32),
)
