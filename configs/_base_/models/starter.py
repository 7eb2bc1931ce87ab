# The network of the shipped starter weights: MSTA3D+ on a small pyramid U-Net and a graph.
_base_ = ["./msta3d-plus-small.py"]

# The steps that follow loading, in training the starter and in fine-tuning it.
starter_augment = [dict(type="RandomRecolouring"), dict(type="RandomLinearMap", jitter_std=0.05)]
starter_pack = [
    dict(type="SymmetricColor"),
    dict(type="CenterPoints"),
    dict(type="PackSuperpointInputs"),
]
# What the post-processor adds for the starter's own classes, also under the prompt heads.
# Each name's label and threshold. docs/model-cards.md says how they were chosen.
names = {
    "bed": (1, 0.5),
    "chair": (2, 0.5),
    "sofa": (3, 0.5),
    "table": (4, 0.5),
    "window": (6, 0.95),
    "bookshelf": (7, 0.5),
    "picture": (8, 0.6),
    "desk": (10, 0.8),
    "curtain": (11, 0.5),
    "shower curtain": (13, 0.5),
    "toilet": (14, 0.5),
    "sink": (15, 0.95),
    "bathtub": (16, 0.5),
    "screen": (24, 0.5),
    "whiteboard": (27, 0.7),
    "nightstand": (28, 0.6),
    "bag": (30, 0.5),
    "bin": (31, 0.98),
    "plant": (32, 0.5),
}
starter_names = dict(
    type="ObjectPostProcessor",
    named=tuple(label for label, _ in names.values()),
    name_thr=tuple(least for _, least in names.values()),
)
del names
model = dict(
    backbone=dict(
        _delete_=True,
        type="SparsePyramidUNet",
        in_channels=5,
        channels=(16, 48, 64, 96, 96),
        out_channels=64,
        num_blocks=1,
        voxel_size=0.08,
    ),
    pooling=dict(type="GraphPooling", channels=128, edge_channels=48, num_layers=4),
    decoder=dict(num_classes=34, num_layers=2, seeder=dict(ratio=0.5, max_train_queries=160)),
    criterion=dict(no_object_weight=0.5),
    heads=dict(semantic=dict(type="SemanticHead", structure_thr=0.4)),
    post_processor=dict(topk=300, nms_iou=0.5, agreement=True),
    test_cfg=dict(passes=6),
)
