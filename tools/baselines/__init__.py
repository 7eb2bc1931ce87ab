"""SPFormer (Sun et al., 2023), written plainly from stock parts: what the benchmark compares with.

Only `evaluation` and `plugin` import mmdet3d, so the rest starts as quickly as SPFormer does.
"""
