# Prepared ScanNet with prompts. A config adds the pipelines, and names files of sentences.
_base_ = ["./scannet.py"]

rooms = dict(collate_fn=dict(type="collate_rooms"), dataset=dict(type="PromptDataset"))
train_dataloader = val_dataloader = test_dataloader = rooms
val_evaluator = dict(type="PromptMetric")
test_evaluator = [val_evaluator]
find_unused_parameters = True  # A step uses only the encoders of its own prompts.

stage2_tasks = dict(all=1, names=2, text=5)
stage3_tasks = dict(all=1, names=2, text=5, click=2, box=1, mask=0.5, like=1.5)
del rooms
