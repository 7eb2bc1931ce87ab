# MSTA3D+ for the benchmarks, with the starter's graph of superpoints and its ranking of masks.
_base_ = ["./msta3d-plus.py"]

model = dict(
    pooling=dict(type="GraphPooling", pooling=_base_.model.pooling),
    post_processor=dict(agreement=True),
)
