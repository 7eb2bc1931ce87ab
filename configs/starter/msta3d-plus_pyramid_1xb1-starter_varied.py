# Trains the starter, on varied rooms that are generated on the way. See docs/model-cards.md.
_base_ = [
    "../_base_/models/starter.py",
    "../_base_/schedules/warm-poly-256e.py",
    "../_base_/default_runtime.py",
]

model = dict(post_processor=_base_.starter_names)

load = [
    dict(type="LoadPointsFromDict", coord_type="DEPTH", use_color=True, load_dim=6, use_dim=6),
    dict(type="InstanceClassMapping"),
    *_base_.add_geometry,
]
augment, pack = _base_.starter_augment, _base_.starter_pack
train_pipeline, test_pipeline = [*load, *augment, *pack, dict(type="WeighSuperpoints")], load + pack
train_dataloader = dict(
    batch_size=1,
    num_workers=1,
    persistent_workers=True,
    sampler=dict(type="FreshRoomSampler", shuffle=False),
    dataset=dict(type="FreshRoomDataset", length=1000, repeats=4, pipeline=train_pipeline),
)
auto_scale_lr = dict(enable=False, base_batch_size=1)
val_dataloader = test_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="FreshRoomDataset", length=40, seed=1, pipeline=test_pipeline, test_mode=True
    ),
)
val_evaluator = test_evaluator = dict(type="OverlapInstanceSegMetric", class_agnostic=True)
tta_model = dict(type="InstanceTTAModel")
tta_pipeline = [*load[:2], dict(type="TurnedViews", pipeline=_base_.add_geometry + pack)]

optim_wrapper = dict(optimizer=dict(type="KernelMuon", lr=3e-3), accumulative_counts=4)
custom_hooks = [dict(type="FreezeNormHook", begin=0.6)]
train_cfg = dict(max_epochs=21, val_interval=21)
default_hooks = dict(
    checkpoint=dict(max_keep_ckpts=8, save_best=None),  # The shipped weights are their mean.
    visualization=dict(num_scenes=0),  # It reads a scene's file, and these have none.
)
