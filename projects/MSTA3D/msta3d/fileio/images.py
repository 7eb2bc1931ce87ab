"""Photos, depth images and label maps."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil

import numpy as np
from PIL import ExifTags, Image, ImageOps

from msta3d.structures.errors import InputError

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")


@contextmanager
def open_image(path: str | os.PathLike) -> Iterator[Image.Image]:
    """Open an image. Whatever is wrong with it, also in the block, becomes an `InputError`."""
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or f"damaged, too large or no image ({error})"
        raise InputError(f"{path}: {cause}") from error


def photo_size(path: str | os.PathLike, upright: bool = False) -> tuple[int, int]:
    """Return the width and height that `read_photo` gives, from the file's header."""
    with open_image(path) as image:
        turned = upright and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return image.size[::-1] if turned else image.size


def read_photo(path: str | os.PathLike, upright: bool = False, share: float = 1) -> np.ndarray:
    """Return RGB, (H, W, 3) uint8: as stored or, if `upright`, turned as its EXIF tag says.

    A JPEG file may come out smaller, which is faster, down to `share` of its width and height.
    """
    with open_image(path) as stored:
        stored.draft(None, (ceil(share * stored.width), ceil(share * stored.height)))
        image = ImageOps.exif_transpose(stored) if upright else stored
        if image.mode.startswith("I"):  # `convert` would clip 16 bits to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def read_values(path: str | os.PathLike) -> np.ndarray:
    """Return the numbers in an image of one channel, (H, W). Of a palette image, its indices."""
    with open_image(path) as image:
        values = np.array(image)
    if values.ndim != 2:
        raise InputError(f"{path}: it holds colours, and not one number for each pixel")
    return values
