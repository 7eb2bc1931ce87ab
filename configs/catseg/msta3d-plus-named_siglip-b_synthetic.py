# The same scores on generated rooms. For `mim test` alone, with a checkpoint of the base config.
_base_ = ["../msta3d_plus/msta3d-plus_unet_1xb1-quick_synthetic.py"]

model = dict(type="OpenVocabularyMSTA3D", heads=dict(semantic=None), namer=dict(type="CropNamer"))
classes = ["cabinet", "bed", "chair", "sofa", "table", "door", "window", "bookshelf", "picture"]
classes += ["counter", "desk", "curtain", "refrigerator"]
test_dataloader = dict(dataset=dict(type="NamingDataset", metainfo=dict(classes=classes)))
test_evaluator = [dict(type="OverlapInstanceSegMetric"), dict(type="NamingAccuracyMetric")]
train_dataloader = train_cfg = optim_wrapper = param_scheduler = None
val_dataloader = val_cfg = val_evaluator = None
