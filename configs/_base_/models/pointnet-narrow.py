# PointNet at sizes that train on a CPU, as backbones.
for_shapes = dict(
    type="PointNetBackbone",
    local_channels=(32, 32),
    encoder_channels=(64, 128),
    tnet_channels=((32, 64), (32,)),
)
# The published network for rooms has no T-Nets either.
for_rooms = dict(for_shapes, tnet_channels=None, decoder_channels=(64, 32))
