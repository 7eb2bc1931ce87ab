# mmdet3d's 20 classes in blocks of 1.5 m, with two faults of its config mended.
_base_ = ["mmdet3d::_base_/datasets/scannet-seg.py"]
_base_.pop("visualizer")  # The runtime sets it.

# It would put data_root before this path twice.
train_dataloader = dict(dataset=dict(scene_idxs="seg_info/train_resampled_scene_idxs.npy"))
# It would score predicted labels against raw NYU40 ids.
load = _base_.train_pipeline[:3]
test_pipeline = load + _base_.test_pipeline[2:]
val_dataloader = test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

# The `model.test_cfg` that goes with these blocks.
slide = dict(
    mode="slide",
    num_points=8192,
    block_size=1.5,
    sample_rate=0.5,
    use_normalized_coord=False,
    batch_size=24,
)
