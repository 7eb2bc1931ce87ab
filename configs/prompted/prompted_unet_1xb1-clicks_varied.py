# Trains the head that turns clicks into masks, on varied rooms that are generated on the way. All
# else stays frozen. See docs/training.md.
_base_ = ["./prompted_unet_1xb1-stage3_synthetic.py"]

finetune_from = "prompted"
model = dict(
    heads=dict(clicks=dict(type="ClickHead")),
    frozen=(*_base_.model.frozen, "prompts"),
    feature_cache=None,
)

# Strong distortions make the starter err about as often as it does on real scans.
train_pipeline = [
    dict(type="LoadPointsFromDict", coord_type="DEPTH", use_color=True, load_dim=6, use_dim=6),
    dict(type="InstanceClassMapping"),
    *_base_.add_geometry,
    dict(type="RandomRecolouring"),
    dict(type="RandomLinearMap", jitter_std=0.12),
    *_base_.starter_pack[:-1],
    dict(type="PackSuperpointInputs", keys=("points", "pts_instance_mask")),
]
train_dataloader = dict(
    _delete_=True,
    batch_size=1,
    num_workers=1,
    persistent_workers=True,
    sampler=dict(type="FreshRoomSampler", shuffle=False),
    dataset=dict(type="FreshRoomDataset", length=500, repeats=4, seed=2, pipeline=train_pipeline),
)
# No metric plays rounds of clicks: `tools/measure.py clicks` scores the head.
val_dataloader = val_cfg = val_evaluator = None

optim_wrapper = dict(optimizer=dict(lr=5e-3))
train_cfg = dict(max_epochs=10)
default_hooks = dict(checkpoint=dict(interval=1, max_keep_ckpts=1))
