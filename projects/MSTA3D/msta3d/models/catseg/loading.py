"""`CATSeg` for prediction, without running code from a checkpoint."""

import os

import torch
from mmdet3d.registry import MODELS
from mmengine.registry import DefaultScope

from msta3d.fileio.checkpoint import checkpoint_path, description, read_own_checkpoint
from msta3d.fileio.stored_config import check_size, vetted
from msta3d.models.catseg.catseg import CATSeg
from msta3d.models.catseg.encoder import DEFAULT_ENCODER
from msta3d.structures.errors import InputError

MAX_SIZE = 1536  # Of an image's or a window's side, and of a width.


def load_catseg(checkpoint: str | os.PathLike | None = None, encoder: str | None = None) -> CATSeg:
    """Return a model in evaluation mode, on the CPU.

    Args:
        checkpoint: A file from `mim train`. Without one, the model gives the raw cosines.
        encoder: A name or folder, in place of the default or the one that the checkpoint names.
    """
    with DefaultScope.overwrite_default_scope("mmdet3d"), torch.random.fork_rng([]):
        if checkpoint is None:
            model = CATSeg(dict(type="ImageTextEncoder", name=encoder or DEFAULT_ENCODER))
            side = model.encoder.image_size
            model.test_cfg = dict(size=2 * side, window=side, stride=side // 2)
            return model.eval()
        saved = read_own_checkpoint(checkpoint)
        try:
            model = _build(saved, checkpoint_path(checkpoint).stat().st_size, encoder)
            model.load_state_dict(saved["state_dict"])
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
            raise InputError(f"{checkpoint}: {str(error).splitlines()[0]}") from error
    return model.eval()


def _build(checkpoint: dict, file_size: int, name: str | None) -> CATSeg:
    """Build what the stored config describes, with the encoder `name` if there is one."""
    stored = description(checkpoint).get("config", {}).get("model", {})
    if stored.get("type") not in ("CATSeg", "mmdet3d.CATSeg"):
        raise InputError("it is no checkpoint of CATSeg")
    settings = vetted(dict(stored, encoder=dict(stored["encoder"], type="ImageTextEncoder")))
    encoder, aggregator = settings["encoder"], settings.get("aggregator")
    vetted(dict(settings, max_names=None), MAX_SIZE)  # No weight's shape bounds an image's size.
    if aggregator:
        alone = dict(aggregator, in_channels=1, inner_channels=1)
        check_size(alone, len(checkpoint["state_dict"]), file_size)
    if name:
        encoder["name"] = name
    return MODELS.build(settings)
