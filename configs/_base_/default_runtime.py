_base_ = ["mmdet3d::_base_/default_runtime.py"]

custom_imports = dict(imports=["msta3d.plugin"])
runner_type = "mmdet3d.MSTA3DRunner"
randomness = dict(seed=1997)

# Checkpoints to start from: the backbone alone, or a whole model with any classes.
backbone_from = None
finetune_from = None

default_hooks = dict(
    checkpoint=dict(
        type="SafeCheckpointHook", interval=1, max_keep_ckpts=2, save_best="AP", rule="greater"
    ),
    finite_loss=dict(type="FiniteLossHook"),
    plain_checkpoint=dict(type="PlainCheckpointHook"),
    # Several ranks then validate with the same statistics of the norms as the checkpoint gets.
    sync_buffers=dict(type="SyncBuffersHook"),
    visualization=dict(type="InstanceVisualizationHook", num_scenes=1),
)
visualizer = dict(
    type="SceneVisualizer",
    vis_backends=[dict(type="LocalVisBackend"), dict(type="TensorboardVisBackend")],
)
