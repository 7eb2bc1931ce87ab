# Point Transformer at sizes that train on a CPU, as backbones.
for_shapes = dict(
    type="PointTransformerBackbone",
    channels=(16, 32, 64, 96),
    num_blocks=(0, 1, 1, 1),
    num_samples=(8, 8, 8, 8),
)
for_rooms = dict(
    type="PointTransformerBackbone",
    channels=(16, 32, 48, 64, 96),
    num_blocks=(1, 1, 1, 1, 1),
    num_samples=(8, 8, 8, 8, 8),
)
