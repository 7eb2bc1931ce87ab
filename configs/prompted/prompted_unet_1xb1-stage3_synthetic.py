# Stage 3 of the shipped weights: every kind of prompt and the embeddings, on pairs of scans.
_base_ = ["./prompted_unet_1xb1-stage2_synthetic.py"]

finetune_from = "work_dirs/prompted_unet_1xb1-stage2_synthetic/epoch_4.pth"
train_dataloader = dict(dataset=dict(tasks=_base_.stage3_tasks, pairs=True))
