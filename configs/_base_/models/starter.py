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
# Each name has the least threshold at which it was right nine times in ten on real rooms.
starter_names = dict(
    type="ObjectPostProcessor",
    # bed chair sofa table window bookshelf picture curtain toilet sink screen bag bin
    named=(1, 2, 3, 4, 6, 7, 8, 11, 14, 15, 24, 30, 31),
    name_thr=(0.5, 0.5, 0.5, 0.6, 0.95, 0.5, 0.6, 0.9, 0.5, 0.98, 0.5, 0.6, 0.98),
)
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
