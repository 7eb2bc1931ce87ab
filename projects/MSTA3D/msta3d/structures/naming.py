from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Naming:
    """What an image-text model made of I objects, for K names.

    Attributes:
        label: Each object's name, (I,) int64; -1 if no view sees it or no name fits.
        probs: The softmax over the names, (I, K) float32; zeros if no view sees it.
        vectors: Its unit image vector, (I, C) float32; zeros if no view sees it.
        rival: That vector's highest cosine with any everyday word, (I,) float32.
        encoder: The model's name or folder.
        fingerprint: A hash of its weights.
        point_label: From `DenseNamer`, each point's own name, (N,); -1 where no view sees it.
        mask_score: Each object's score before it was named, (I,) float32.
        scan: The name of the scan's file, if it has one.
        key: A hash of the points, objects and views from which the vectors were made.
    """

    label: np.ndarray
    probs: np.ndarray
    vectors: np.ndarray
    rival: np.ndarray
    encoder: str
    fingerprint: str
    point_label: np.ndarray | None = None
    mask_score: np.ndarray | None = None
    scan: str = ""
    key: str = ""

    def __getitem__(self, rows: np.ndarray) -> "Naming":
        """Select objects by their numbers."""
        names = ("label", "probs", "vectors", "rival", "mask_score")
        return replace(self, **{k: v[rows] for k in names if (v := getattr(self, k)) is not None})

    @property
    def seen(self) -> np.ndarray:
        """Whether a view sees each object, (I,)."""
        return np.asarray(self.vectors.any(1))

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each object's name, (I,); 0 without one."""
        return self.probs.max(1) * (self.label >= 0)
