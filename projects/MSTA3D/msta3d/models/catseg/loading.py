"""`CATSeg` for prediction, without running code from a checkpoint."""

import os
import re

import torch
from mmengine.registry import DefaultScope

from msta3d.fileio.checkpoint import description, read_own_checkpoint
from msta3d.models.catseg.catseg import CATSeg
from msta3d.models.catseg.encoder import DEFAULT_ENCODER
from msta3d.structures.errors import InputError

MAX_SIZE, MAX_LAYERS = 1536, 16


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
            model = _build(description(saved).get("config", {}).get("model", {}), encoder)
            model.load_state_dict(saved["state_dict"])
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError) as error:
            raise InputError(f"{checkpoint}: {str(error).splitlines()[0]}") from error
    return model.eval()


def _build(stored: dict, name: str | None) -> CATSeg:
    """Build our own classes from a stored config, whichever it names, and write to no folder."""
    if stored.get("type") not in ("CATSeg", "mmdet3d.CATSeg"):
        raise InputError("it is no checkpoint of CATSeg")
    encoder = {**stored["encoder"], "type": "ImageTextEncoder", "feature_cache": None}
    encoder["name"] = name or encoder.get("name", DEFAULT_ENCODER)
    aggregator = stored.get("aggregator") and {**stored["aggregator"], "type": "CostAggregator"}
    sizes = re.findall(
        r"\d+", repr([aggregator, stored.get("test_cfg"), encoder.get("image_size")])
    )
    layers = (aggregator or {}).get("num_layers", 1)
    if layers > MAX_LAYERS or max(map(int, sizes), default=0) > MAX_SIZE:
        raise InputError("its config describes an absurdly large model")
    settings = {key: stored[key] for key in ("max_names", "test_cfg") if key in stored}
    return CATSeg(encoder, aggregator, **settings)
