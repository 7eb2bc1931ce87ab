# What the config of `msta3d prepare custom` inherits for corrected results. The model keeps the
# starter's classes and its way of predicting, and goes on seeing generated rooms.
_base_ = ["./msta3d-plus_pyramid_1xb1-finetune_custom.py"]

steps = [*_base_.add_geometry, *_base_.augment, *_base_.pack, *_base_.weigh]
train_pipeline = [
    _base_.load_points,
    *_base_.load_labels,
    *_base_.crop,
    dict(type="RandomRescan"),
    dict(type="ComputeSuperpoints"),
    *steps,
]
room_pipeline = [
    dict(type="LoadPointsFromDict", coord_type="DEPTH", use_color=True, load_dim=6, use_dim=6),
    dict(type="InstanceClassMapping"),
    *steps,
]
dataset = dict(type="RehearsalDataset", room_pipeline=room_pipeline, rooms_per_scene=1)
train_dataloader = dict(dataset=dict(dataset, pipeline=train_pipeline))
del dataset

model = dict(post_processor=dict(_base_.starter_names, agreement=True), test_cfg=dict(passes=6))
default_network = dict(model=model)

# Names are soon learnt, and would hide masks that get worse. So the masks count most.
val_evaluator = _base_.test_evaluator[:2]
default_hooks = dict(
    blend=dict(type="BlendScoresHook", weights=dict(agnostic_AP=3, AP=1)),
    checkpoint=dict(save_best="blend", rule="greater"),
    near_start=dict(type="StayNearStartHook"),
)
# The starter's optimiser, with a lower rate. At that, a new name would not part from "object".
class_layers = {"cls_head.2": dict(lr_mult=20), "semantic.2": dict(lr_mult=20)}
optim_wrapper = dict(
    optimizer=dict(type="KernelMuon", lr=1.5e-3),
    paramwise_cfg=dict(custom_keys=class_layers),
    accumulative_counts=4,
)
del class_layers
# One room is too few to choose among epochs, so it only decides between the start and the end.
train_cfg = dict(max_epochs=120, val_interval=120)
