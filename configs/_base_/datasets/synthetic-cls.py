# The ten classes of `msta3d generate-shapes data/synthetic_shapes`.
_base_ = ["./modelnet40.py"]

dataset = dict(data_root="data/synthetic_shapes/classes", num_points=512)
in_process = dict(num_workers=0, persistent_workers=False)
train_dataloader = dict(
    **in_process,
    batch_size=16,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(**dataset),
)
val_dataloader = dict(**in_process, dataset=dict(**dataset, split="val"))
test_dataloader = dict(**in_process, dataset=dataset)
del dataset, in_process
