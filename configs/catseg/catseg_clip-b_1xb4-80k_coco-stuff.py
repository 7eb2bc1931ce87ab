# The released recipe. Its accuracy here is unmeasured.
_base_ = [
    "../_base_/models/catseg.py",
    "../_base_/datasets/coco-stuff.py",
    "../_base_/schedules/catseg-80k.py",
]
