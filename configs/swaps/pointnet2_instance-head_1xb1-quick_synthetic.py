# The two heads on a CPU: small, on our PointNet++ and on generated rooms.
_base_ = ["./stock-pointnet2_instance-head_2xb4-50e_s3dis.py"]

model = dict(
    backbone=dict(
        _delete_=True,
        type="DenseBackboneAdapter",
        backbone=dict(
            type="PointNet2Backbone",
            voxel_size=0.1,
            num_points=None,
            radius=(0.25, 0.5, 1.0),
            num_samples=(16, 16, 16),
            sa_channels=((16, 32), (32, 48), (48, 64)),
            fp_channels=((48,), (32,), (32, 32)),
            input_skip=True,
        ),
    ),
    decode_head=dict(
        _delete_=True,
        type="PointwiseHead",
        channels=32,
        num_classes=18,
        ignore_index=18,
        dropout_ratio=0.0,
    ),
    auxiliary_head=dict(
        in_channels=(32,),
        decoder=dict(
            num_classes=18, num_queries=50, embed_dims=96, num_layers=3, num_heads=4, ffn_dims=256
        ),
    ),
)


def rooms(split, pipeline):
    return dict(
        batch_size=1,
        num_workers=0,
        persistent_workers=False,
        dataset=dict(
            data_root="data/synthetic",
            label_set="scannet",
            ann_file=f"scannet_infos_{split}.pkl",
            pipeline=pipeline,
        ),
    )


train_pipeline = _base_.load + _base_.augment[1:] + _base_.normalize
test_pipeline = _base_.load + _base_.normalize
train_dataloader = rooms("train", train_pipeline)
auto_scale_lr = dict(enable=False, base_batch_size=1)
val_dataloader, test_dataloader = rooms("val", test_pipeline), rooms("test", test_pipeline)
del rooms
