"""What we compare with, written plainly from stock parts: mostly SPFormer (Sun et al., 2023).

Only `evaluation` and `plugin` import mmdet3d, so the rest starts as quickly as SPFormer does.
"""
