# Area 5's recipe, with Area 1 held out.
_base_ = ["./msta3d_unet_1xb2-512e_s3dis-area5.py"]

train_dataloader = dict(
    dataset=dict(ann_file=[f"s3dis_infos_Area_{area}.pkl" for area in (2, 3, 4, 5, 6)])
)
val_dataloader = test_dataloader = dict(dataset=dict(ann_file=["s3dis_infos_Area_1.pkl"]))
