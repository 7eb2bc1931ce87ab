# The paper's model, small, on the rooms of `msta3d generate data/synthetic`.
_base_ = [
    "../_base_/models/msta3d-small.py",
    "../_base_/datasets/scannet.py",
    "../_base_/schedules/poly-512e.py",
    "../_base_/default_runtime.py",
]

data_root = "data/synthetic"
# The pipeline takes a few milliseconds a room, so a worker would only take a core from the model.
in_process = dict(num_workers=0, persistent_workers=False)
train_dataloader = dict(**in_process, batch_size=1, dataset=dict(data_root=data_root))
val_dataloader = dict(**in_process, dataset=dict(data_root=data_root))
test_dataloader = dict(
    **in_process, dataset=dict(data_root=data_root, ann_file="scannet_infos_test.pkl")
)

optim_wrapper = dict(optimizer=dict(lr=1e-3), clip_grad=dict(max_norm=10))
train_cfg = dict(max_epochs=16, val_interval=4)
