# ADE20K's 150 classes. The published figure is this test of a model trained on COCO-Stuff.
_base_ = ["./catseg_clip-b_1xb4-80k_coco-stuff.py"]

ade20k = dict(data_root="data/ADEChallengeData2016", label_set="ade20k")
train_dataloader = dict(
    dataset=dict(
        **ade20k, data_prefix=dict(images="images/training", labels="annotations/training")
    )
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        **ade20k, data_prefix=dict(images="images/validation", labels="annotations/validation")
    )
)
del ade20k
