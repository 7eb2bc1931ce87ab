"""What training and testing add to mmengine's runner."""

from msta3d.engine.finite_loss_hook import FiniteLossHook
from msta3d.engine.freeze_norm_hook import FreezeNormHook
from msta3d.engine.muon import KernelMuon
from msta3d.engine.plain_checkpoint_hook import PlainCheckpointHook
from msta3d.engine.poly_to_end_lr import PolyToEndLR
from msta3d.engine.runner import MSTA3DRunner
from msta3d.engine.safe_checkpoint_hook import SafeCheckpointHook
from msta3d.engine.visualization_hook import InstanceVisualizationHook

__all__ = [
    "FiniteLossHook",
    "FreezeNormHook",
    "InstanceVisualizationHook",
    "KernelMuon",
    "MSTA3DRunner",
    "PlainCheckpointHook",
    "PolyToEndLR",
    "SafeCheckpointHook",
]
