"""A photo beside its labels."""

import os
import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from msta3d.visualization.colours import instance_colours

WIDTH, MOST_NAMES = 900, 20


def save_label_picture(
    path: str | os.PathLike, photo: np.ndarray, labels: np.ndarray, names: Sequence[str]
) -> None:
    """Draw a photo, (H, W, 3) uint8, and its labels, (H, W), with a legend of the main names."""
    step = 1 + max(labels.shape) // (2 * WIDTH)
    photo, labels = photo[::step, ::step], labels[::step, ::step]
    palette, counts = instance_colours(np.arange(len(names))) / 255, np.bincount(labels.ravel())
    shown = [label for label in np.argsort(-counts)[:MOST_NAMES] if counts[label]]
    figure = Figure((2 * WIDTH / 100, 7), 100, layout="constrained")
    images = photo, 0.6 * palette[labels] + 0.4 * photo.mean(2, keepdims=True) / 255
    for axes, image in zip(figure.subplots(1, 2), images, strict=True):
        axes.imshow(image)
        axes.set_axis_off()
    patches = [Patch(color=palette[label]) for label in shown]
    legend = figure.legend(patches, ["name"] * len(shown), loc="outside right center", fontsize=13)
    for text, label in zip(legend.get_texts(), shown, strict=True):  # Whatever it holds, as text.
        text.set(text=names[label][:40], parse_math=False, usetex=False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(path, bbox_inches="tight")
