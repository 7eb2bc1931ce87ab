# The views of `msta3d generate-views data/views`, with three classes held out of training.
_base_ = ["../_base_/models/catseg-narrow.py", "../_base_/schedules/catseg-80k.py"]

data_root = "data/views"
# Nothing is augmented, so each view is encoded once.
model = dict(encoder=dict(feature_cache="work_dirs/view_features"))

nyu40 = dict(wall=1, floor=2, cabinet=3, bed=4, chair=5, sofa=6, table=7, door=8, window=9)
nyu40.update(bookshelf=10, picture=11, counter=12, desk=14, curtain=16, refrigerator=24)
dataset = dict(
    type="LabelMapDataset",
    data_root=data_root,
    metainfo=dict(classes=list(nyu40), class_ids=list(nyu40.values())),
    held_out=["sofa", "door", "bookshelf"],
)
load, pack = dict(type="LoadLabelledImage"), dict(type="PackImageInputs")
train_dataloader = dict(
    batch_size=1,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(
        **dataset,
        data_prefix=dict(images="images/train", labels="labels/train"),
        pipeline=[load, dict(type="SampleNames", max_names=8), pack],
    ),
)
auto_scale_lr = dict(enable=False, base_batch_size=1)
val_dataloader, test_dataloader = [
    dict(
        batch_size=1,
        sampler=dict(type="DefaultSampler", shuffle=False),
        dataset=dict(
            **dataset,
            data_prefix=dict(images=f"images/{split}", labels=f"labels/{split}"),
            pipeline=[load, pack],
            test_mode=True,
        ),
    )
    for split in ("val", "test")
]
val_evaluator = test_evaluator = dict(type="LabelMapMetric")
del dataset, nyu40

optim_wrapper = dict(optimizer=dict(lr=2e-3), paramwise_cfg=None)
train_cfg = dict(max_iters=1200, val_interval=300)
# By the seen names alone: the held-out ones take no part in any choice.
default_hooks = dict(checkpoint=dict(interval=300, save_best="seen_mIoU"))
