# Predicts the test split, which has no labels, and writes the archive for the benchmark server.
_base_ = ["./msta3d-plus_unet_1xb2-256e_scannet.py"]

test_dataloader = dict(
    dataset=dict(
        ann_file="scannet_infos_test.pkl",
        pipeline=[
            _base_.load_points,
            dict(type="LoadSuperpoints"),
            *_base_.add_geometry,
            *_base_.normalize,
        ],
    )
)
test_evaluator = [dict(type="ScanNetSubmission")]
