# MSTA3D on a backbone of your own: configs/_examples/point_mlp.py.
_base_ = ["../msta3d/msta3d_unet_1xb1-quick_synthetic.py"]

custom_imports = dict(imports=["msta3d.plugin", "msta3d.configs._examples.point_mlp"])
model = dict(backbone=dict(_delete_=True, type="PointMLP", in_channels=6))
