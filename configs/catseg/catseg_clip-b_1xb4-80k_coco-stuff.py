# The released recipe. Its accuracy here is unmeasured.
_base_ = [
    "../_base_/models/catseg.py",
    "../_base_/datasets/coco-stuff.py",
    "../_base_/schedules/catseg-80k.py",
]

auto_scale_lr = dict(enable=False, base_batch_size=4)
