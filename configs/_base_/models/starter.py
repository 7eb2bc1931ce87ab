# The network of the shipped starter weights: MSTA3D+ on a small pyramid U-Net.
_base_ = ["./msta3d-plus-small.py"]

# The pipelines run this last before packing, since its values turn with the scene.
add_shape = [dict(type="AddSurfaceShape")]
# The steps that follow loading, in training the starter and in fine-tuning it.
starter_augment = [dict(type="RandomRecolouring"), dict(type="RandomLinearMap", jitter_std=0.04)]
starter_pack = [
    dict(type="SymmetricColor"),
    dict(type="CenterPoints"),
    *add_shape,
    dict(type="PackSuperpointInputs"),
]
model = dict(
    backbone=dict(
        _delete_=True,
        type="SparsePyramidUNet",
        in_channels=15,
        channels=(16, 48, 64, 96, 96),
        out_channels=64,
        num_blocks=1,
        voxel_size=0.06,
    ),
    pooling=dict(type="SuperpointPooling"),
    decoder=dict(num_layers=2),
    criterion=dict(no_object_weight=0.5),
    post_processor=dict(topk=300),
)
