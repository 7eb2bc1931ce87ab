# PointNet++ at sizes that train on a CPU, as backbones.
for_shapes = dict(
    type="PointNet2Backbone",
    num_points=(128, 32),
    radius=(0.25, 0.5),
    num_samples=(16, 16),
    sa_channels=((16, 32), (32, 64)),
    global_sa_channels=(64, 128),
)
for_rooms = dict(
    type="PointNet2Backbone",
    num_points=None,
    radius=(0.25, 0.5, 1.0, 2.0),
    num_samples=(16, 16, 16, 16),
    sa_channels=((16, 32), (32, 48), (48, 64), (64, 96)),
    fp_channels=((64,), (48,), (32,), (32, 32)),
    input_skip=True,
)
