# Point Transformer's schedule for shapes, not checked against the paper.
_base_ = ["./step-250e.py"]

optim_wrapper = dict(optimizer=dict(type="SGD", lr=0.05, momentum=0.9, weight_decay=1e-4))
param_scheduler = dict(_delete_=True, type="MultiStepLR", milestones=[120, 160], gamma=0.1)
train_cfg = dict(max_epochs=200)
