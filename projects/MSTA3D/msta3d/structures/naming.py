from dataclasses import dataclass, replace

import numpy as np

PER_OBJECT = ("label", "probs", "vectors", "extent", "shape", "rival", "mask_score")


@dataclass(frozen=True, eq=False)
class Naming:
    """What is known of the look, the size and the shape of I objects, and their K names.

    Attributes:
        label: Each object's name, (I,) int64; -1 if none is likely enough.
        probs: The probability that each name fits it, (I, K) float32. Several may, or none.
        vectors: Its unit image vector, (I, C) float32; zeros if no view sees it. C is 0 if no
            pictures were made.
        encoder: The image-text model's name or folder.
        fingerprint: A hash of its weights.
        extent: Its length, width and height, and the height of its base over the floor, in
            metres, (I, 4) float32; zeros if it has no points. None in earlier results.
        shape: The starter's probabilities of `shape_classes`, averaged over its points,
            (I, D) float32, or None.
        shape_classes: Their D names.
        rival: Unused. Earlier results have it, (I,), and keep it for the release that reads it.
        point_label: From `DenseNamer`, each point's own name, (N,); -1 where no view sees it.
        mask_score: Each object's score before it was named, (I,) float32.
        scan: The name of the scan's file, if it has one.
        key: A hash of the points, objects and views from which the vectors were made.
    """

    label: np.ndarray
    probs: np.ndarray
    vectors: np.ndarray
    encoder: str = ""
    fingerprint: str = ""
    extent: np.ndarray | None = None
    shape: np.ndarray | None = None
    shape_classes: np.ndarray | None = None
    rival: np.ndarray | None = None
    point_label: np.ndarray | None = None
    mask_score: np.ndarray | None = None
    scan: str = ""
    key: str = ""

    @classmethod
    def of_extents(cls, extent: np.ndarray) -> "Naming":
        """Return objects of which only `extent` is known, for no names."""
        empty = np.zeros((len(extent), 0), np.float32)
        return cls(np.full(len(extent), -1), empty, empty, extent=extent)

    def __getitem__(self, rows: np.ndarray) -> "Naming":
        """Select objects by their numbers."""
        known = {key: v[rows] for key in PER_OBJECT if (v := getattr(self, key)) is not None}
        return replace(self, **known)

    @property
    def seen(self) -> np.ndarray:
        """Whether a view sees each object, (I,)."""
        return np.asarray(self.vectors.any(1))

    @property
    def known(self) -> np.ndarray:
        """Whether there is anything to name each object by, (I,)."""
        return self.seen if self.extent is None else self.seen | self.extent.any(1)

    @property
    def likeliest(self) -> np.ndarray:
        """`label`, with the likeliest name for each `known` object that has none, (I,)."""
        return np.where(self.known & (self.label < 0), self.probs.argmax(1), self.label)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each object's name, (I,); 0 without one."""
        return np.pad(self.probs, [(0, 0), (0, 1)])[np.arange(len(self.label)), self.label]
