# Predicts the test split, which has no labels, and writes the archive for the benchmark server.
_base_ = ["./msta3d_unet_1xb2-352e_scannet200.py"]

steps = [step for step in _base_.test_dataloader.dataset.pipeline if step not in _base_.load_labels]
test_dataloader = dict(dataset=dict(ann_file="scannet200_infos_test.pkl", pipeline=steps))
tta_pipeline = [step for step in _base_.tta_pipeline if step not in _base_.load_labels]
test_evaluator = [dict(type="ScanNetSubmission")]
del steps
