# MSTA3D+ at the size of msta3d-small.py.
_base_ = ["./msta3d-plus.py"]

model = dict(
    backbone=dict(channels=(16, 32, 48, 64, 64), num_blocks=1, voxel_size=0.08),
    decoder=dict(embed_dims=96, num_layers=3, num_heads=4, ffn_dims=256),
    test_cfg=dict(max_extent=9.0, tile_size=9.0, overlap=3.0),  # About one generated room.
)
