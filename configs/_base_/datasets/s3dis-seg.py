# mmdet3d's 13 classes in blocks of 1 m, tested on Area 5.
_base_ = ["mmdet3d::_base_/datasets/s3dis-seg.py"]
_base_.pop("visualizer")  # The runtime sets it.
