# The ten parts of `msta3d generate-shapes data/synthetic_shapes`.
_base_ = ["./shapenetpart.py"]

dataset = dict(
    data_root="data/synthetic_shapes/parts", parts=dict(Chair=4, Lamp=3, Table=3), up_axis="z"
)
train_pipeline = [dict(type="RandomLinearMap", jitter_std=0.0), _base_.pack]
in_process = dict(num_workers=0, persistent_workers=False)
train_dataloader = dict(
    **in_process,
    batch_size=4,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(**dataset, split="train", pipeline=train_pipeline),
)
val_dataloader = dict(**in_process, dataset=dict(**dataset, split="val"))
test_dataloader = dict(**in_process, dataset=dataset)
del dataset, in_process
