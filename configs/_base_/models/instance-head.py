# MSTA3D's pooling, decoder, losses and post-processing, as a head for another model.
_base_ = ["./msta3d.py"]

instance_head = dict(
    type="SuperpointInstanceHead",
    channels=32,
    pooling=_base_.model.pooling,
    decoder=_base_.model.decoder,
    criterion=_base_.model.criterion,
    post_processor=_base_.model.post_processor,
)
_base_.pop("model")
