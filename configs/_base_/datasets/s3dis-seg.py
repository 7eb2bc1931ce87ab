# mmdet3d's 13 classes in blocks of 1 m, tested on Area 5.
_base_ = ["mmdet3d::_base_/datasets/s3dis-seg.py"]
_base_.pop("visualizer")  # The runtime sets it.

# The `model.test_cfg` that goes with these blocks.
slide = dict(
    mode="slide",
    num_points=4096,
    block_size=1.0,
    sample_rate=0.5,
    use_normalized_coord=True,
    batch_size=24,
)
