# Only mmdet's losses and costs: in place of ours, and other ones than the paper's.
_base_ = ["../msta3d/msta3d_unet_1xb1-quick_synthetic.py"]

model = dict(
    criterion=dict(
        matcher=dict(
            costs=[
                dict(type="mmdet.FocalLossCost", weight=0.5),
                dict(type="mmdet.CrossEntropyLossCost", use_sigmoid=True, weight=1.0),
                dict(type="mmdet.DiceCost", pred_act=True, eps=1.0, weight=1.0),
            ]
        ),
        loss_dice=dict(naive_dice=False),
        loss_mask_score=dict(_delete_=True, type="mmdet.MSELoss", loss_weight=0.5),
        loss_box=dict(_delete_=True, type="mmdet.SmoothL1Loss", beta=0.1),
        loss_box_score=dict(_delete_=True, type="mmdet.MSELoss", loss_weight=0.5),
    )
)
