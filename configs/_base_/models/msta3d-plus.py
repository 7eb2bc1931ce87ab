# MSTA3D+. docs/benchmarks.md gives what each change is worth.
_base_ = ["./msta3d.py"]

# The pipelines run this after loading. The backbone reads its two values in place of xyz.
add_geometry = [dict(type="AddHeightAndSlope")]
# What the configs put under `model.heads`, beside `structure=True` on their datasets.
semantic_head = dict(semantic=dict(type="SemanticHead"))
model = dict(
    backbone=dict(in_channels=5, use_xyz=False, drop_border=False),
    pooling=dict(type="WeightedSuperpointPooling"),
    decoder=dict(
        seeder=dict(type="SuperpointSeeder", ratio=0.2),
        regularizer=dict(type="SpatialRegularizer"),
        box_query=False,
        coarse_radius=1.5,
        cosine_classifier=True,
    ),
    criterion=dict(
        matcher=dict(_delete_=True, type="SeedMatcher"),
        loss_mask=dict(loss_weight=4.0),
        loss_mask_score=dict(min_iou=-1.0),  # Every matched query learns its score.
        loss_seed_cls=dict(type="mmdet.CrossEntropyLoss", loss_weight=0.5),
        loss_seed_center=dict(type="mmdet.L1Loss", loss_weight=1.0),
    ),
    post_processor=dict(nms_iou=0.2),
)
