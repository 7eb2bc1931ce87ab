# Stage 2 on ScanNet200 with ScanRefer. Its length and rates are untried.
_base_ = [
    "../_base_/models/msta3d-plus-full.py",
    "../_base_/models/prompt-heads.py",
    "../_base_/datasets/prompts.py",
    "../_base_/schedules/warm-poly-256e.py",
    "../_base_/default_runtime.py",
]

finetune_from = "work_dirs/msta3d-plus_unet_1xb2-256e_scannet200/epoch_256.pth"
model = dict(_base_.prompt_heads, decoder=dict(num_classes=198))

load = _base_.load + _base_.add_geometry
# Sentences speak of left, right and colours, so nothing is mirrored and no hue changes.
augment = [
    dict(type="RandomBrightness", shift_std=0.0),
    dict(type="SymmetricColor"),
    dict(type="GlobalRotScaleTrans", rot_range=(-3.1416, 3.1416), scale_ratio_range=(0.95, 1.05)),
    dict(type="CenterPoints"),
    dict(type="ElasticDistortion"),
    dict(type="PackSuperpointInputs"),
]
dataset = dict(data_root="data/scannet200", label_set="scannet200")
train_dataloader = dict(
    dataset=dict(
        dataset,
        ann_file="scannet200_infos_train.pkl",
        sentences=["ScanRefer_filtered_train.json"],
        tasks=_base_.stage2_tasks,
        pipeline=load + augment,
    )
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        dataset,
        ann_file="scannet200_infos_val.pkl",
        sentences=["ScanRefer_filtered_val.json"],
        pipeline=load + _base_.normalize,
    )
)
del dataset

optim_wrapper = dict(
    optimizer=dict(lr=2e-4),
    paramwise_cfg=dict(
        custom_keys={"backbone": dict(lr_mult=0.1), "text_encoder.model": dict(lr_mult=0.05)}
    ),
)
train_cfg = dict(max_epochs=96)
default_hooks = dict(checkpoint=dict(save_best="RES/mIoU"))
auto_scale_lr = dict(enable=False, base_batch_size=2)
