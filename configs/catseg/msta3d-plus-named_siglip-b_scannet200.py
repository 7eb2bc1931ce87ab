# Open-vocabulary AP, and naming accuracy on true masks. For `mim test` alone, with a checkpoint of
# the base config; for one of ScanNet's 18 classes, set `model.decoder.num_classes=18`.
_base_ = ["../msta3d_plus/msta3d-plus_unet_1xb2-256e_scannet200.py"]

model = dict(
    type="OpenVocabularyMSTA3D",
    heads=dict(semantic=None),
    namer=dict(type="CropNamer"),
    score_thr=0.1,
)
# To use posed photos, such as mmdet3d's data/scannet/posed_images, name their folder.
test_dataloader = dict(dataset=dict(type="NamingDataset", photos=None))
test_evaluator = [dict(type="OverlapInstanceSegMetric"), dict(type="NamingAccuracyMetric")]
train_dataloader = train_cfg = optim_wrapper = param_scheduler = None
val_dataloader = val_cfg = val_evaluator = None
