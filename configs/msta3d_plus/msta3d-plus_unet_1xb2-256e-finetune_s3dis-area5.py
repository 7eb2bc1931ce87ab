# Area 5's recipe, from the weights that the ScanNet recipe ends with. Its accuracy is unmeasured.
_base_ = ["./msta3d-plus_unet_1xb2-256e_s3dis-area5.py"]

finetune_from = "work_dirs/msta3d-plus_unet_1xb2-256e_scannet/epoch_256.pth"
