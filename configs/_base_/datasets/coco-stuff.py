# COCO 2017's images, and COCO-Stuff's stuffthingmaps as they are released.
load, pack = dict(type="LoadLabelledImage"), dict(type="PackImageInputs")
augment = [
    dict(type="mmdet.ResizeShortestEdge", scale=384),
    dict(type="mmdet.RandomCrop", crop_size=(384, 384), allow_negative_crop=True),
    dict(type="mmdet.RandomFlip", prob=0.5),
]

dataset = dict(type="LabelMapDataset", data_root="data/coco-stuff", label_set="coco-stuff")
train_dataloader = dict(
    batch_size=4,
    num_workers=2,
    persistent_workers=True,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(
        **dataset,
        data_prefix=dict(images="images/train2017", labels="annotations/train2017"),
        pipeline=[load, *augment, pack],
    ),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        **dataset,
        data_prefix=dict(images="images/val2017", labels="annotations/val2017"),
        pipeline=[load, pack],
        test_mode=True,
    ),
)
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(type="LabelMapMetric")
del dataset
