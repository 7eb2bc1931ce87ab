"""Hugging Face models by name or folder. Importing this does not need `transformers`."""

import os
from pathlib import Path
from typing import Any

from msta3d.structures.errors import InputError

# Heads are trained, and thresholds set, on the exact outputs of these models.
REVISIONS = {
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "google/siglip-base-patch16-224": "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}


def load_pretrained(
    name: str | os.PathLike, loader: str = "AutoModel", extra: str = "language", **options: Any
) -> Any:
    """Load a model, a tokenizer or another part, and run no code that comes with it.

    A model that has been downloaded once loads without the network. One of `REVISIONS` comes
    at that revision.

    Args:
        name: A name on the Hugging Face hub, or a folder that `save_pretrained` wrote.
        loader: The class of `transformers` whose `from_pretrained` is called.
        extra: The extra of msta3d that installs what it needs.
        **options: For `from_pretrained`.

    Raises:
        InputError: The extra is not installed, or the model cannot be fetched or read.
    """
    name = os.path.expanduser(name)
    install = f'run pip install ".[{extra}]" in your clone of msta3d'
    try:
        import transformers

        load = getattr(transformers, loader).from_pretrained
    except ImportError as error:
        raise InputError(f"this needs the {extra} extra: {install}") from error
    transformers.logging.set_verbosity_error()
    options["trust_remote_code"] = False
    options.setdefault("revision", REVISIONS.get(name, "main"))
    try:
        try:
            return _whole(_quietly(load, name, local_files_only=True, **options))
        except Exception:  # Tokenizers fail on a file that is not yet here in ways of their own.
            if os.path.exists(name):
                raise
            return _whole(load(name, **options))
    except ImportError as error:
        raise InputError(f"{name}: a package is missing ({_cause(error)}); {install}") from error
    except Exception as error:
        if os.path.exists(name):
            raise InputError(f"{name}: no model can be read from it ({_cause(error)})") from error
        if Path(name).is_absolute() or name.startswith("."):
            raise InputError(f"{name}: no such folder") from error
        raise InputError(
            f"{name}: cannot download it; check the name and the network, which the first use "
            f"needs, or give a folder that holds the model ({_cause(error)})"
        ) from error


def _quietly(load: Any, name: str, **options: Any) -> Any:
    """Load without the bar that `transformers` draws while it reads weights from the disk."""
    from transformers import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        return load(name, **options)
    finally:
        if shown:
            logging.enable_progress_bar()


def _whole(part: Any) -> Any:
    """Refuse the empty tokenizer that `transformers` makes up if it finds no vocabulary."""
    if hasattr(part, "all_special_ids") and len(part) <= len(part.all_special_ids) + 2:
        raise OSError("the tokenizer's vocabulary is missing")
    return part


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200] or type(error).__name__
