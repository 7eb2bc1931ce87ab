# The rooms of `msta3d generate data/synthetic`.
_base_ = ["./scannet.py"]

data_root = "data/synthetic"
# The pipeline takes a few milliseconds a room, so a worker would only take a core from the model.
in_process = dict(num_workers=0, persistent_workers=False)
train_dataloader = dict(**in_process, batch_size=1, dataset=dict(data_root=data_root))
val_dataloader = dict(**in_process, dataset=dict(data_root=data_root))
test_dataloader = dict(
    **in_process, dataset=dict(data_root=data_root, ann_file="scannet_infos_test.pkl")
)
del in_process
