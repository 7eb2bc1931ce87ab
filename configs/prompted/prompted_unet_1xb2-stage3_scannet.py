# Stage 3 on ScanNet. Its rescans share no ids, so two augmentations of a scan make a pair.
_base_ = ["./prompted_unet_1xb2-stage2_scannet.py"]

finetune_from = "work_dirs/prompted_unet_1xb2-stage2_scannet/epoch_96.pth"
train_dataloader = dict(dataset=dict(tasks=_base_.stage3_tasks, pairs=True))
optim_wrapper = dict(optimizer=dict(lr=1e-4))
