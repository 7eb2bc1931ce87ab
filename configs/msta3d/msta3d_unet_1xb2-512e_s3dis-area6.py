# Area 5's recipe, with Area 6 held out.
_base_ = ["./msta3d_unet_1xb2-512e_s3dis-area5.py"]

train_dataloader = dict(
    dataset=dict(ann_file=[f"s3dis_infos_Area_{area}.pkl" for area in (1, 2, 3, 4, 5)])
)
val_dataloader = test_dataloader = dict(dataset=dict(ann_file=["s3dis_infos_Area_6.pkl"]))
