"""What a prompted model reads: a scan that is encoded once, and any number of prompts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from torch import Tensor

from msta3d.structures.decoder_io import Padded

# A click, box or mask marks the scan that is searched; "like" is a mask on another scan.
MARKS = ("click", "box", "mask")
ANNOTATIONS = (*MARKS, "like")
KINDS = ("all", "names", "text", *ANNOTATIONS)
SHARPNESS = 10.0  # Turns the cosines of embeddings into logits, in training and in tracking.


@dataclass(frozen=True, eq=False)
class EncodedScan:
    """N points in S fine superpoints, after the backbone. Lengths are in metres, and z is up.

    Attributes:
        pooled: The features of the "fine" and "coarse" superpoints, as batches of one scene.
        xyz: Positions, (N, 3).
        superpoints: Each point's fine superpoint, (N,).
        sizes: Each superpoint's number of points, (S,) float.
        bounds: Its minimum and maximum corners, (S, 6).
        means: Its means of position (3), colour (3), their squares (6) and x times y, (S, 13).
        floor: The z of the floor under it, (S,).
        parts: Its storeys and tiles, each by itself, if it is not taken whole.
        classes: The names of the model's classes, if they are known.
        look: Adds pictures to a `Naming` of objects, (N,), and returns that with their encoder.
        memo: Keeps what prompts on this scan share.
    """

    pooled: dict[str, Padded]
    xyz: Tensor
    superpoints: Tensor
    sizes: Tensor
    bounds: Tensor
    means: Tensor
    floor: Tensor
    parts: tuple["EncodedPart", ...] = ()
    classes: tuple[str, ...] = ()
    look: Callable | None = None
    memo: dict = field(default_factory=dict)

    @property
    def feats(self) -> Tensor:
        """The fine superpoints' features, (S, C)."""
        return self.pooled["fine"].values[0]


class EncodedPart(NamedTuple):
    """A storey or a tile of an `EncodedScan`.

    Attributes:
        scan: Its points alone, centred as a room is.
        superpoints: At each scale, the whole scan's number for each of its own superpoints.
        shift: Where its origin lies in the whole scan, (3,).
        sight: At each scale, how well it sees each of its superpoints, as `TileObjects.sight`.
    """

    scan: EncodedScan
    superpoints: dict[str, Tensor]
    shift: Tensor
    sight: dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Prompt:
    """K requests of one kind, which one pass of the decoder answers. "all" is one request.

    Attributes:
        kind: One of `KINDS`.
        texts: The names or sentences.
        marks: For annotations, the share of each superpoint's points that are marked, (K, S).
        boxes: For annotations, the corners around what is marked, (K, 6).
        reference: For "like", the scan that `marks` and `boxes` lie on.
        targets: In training, which of the scene's I objects each request picks out, (K, I) bool.
        anchors: In training, the objects that each sentence relates its target to, (K, I) bool.
        labels: In training, the class of each text's target and landmark, (K, 2); -1 if unknown.
    """

    kind: str = "all"
    texts: tuple[str, ...] = ()
    marks: Tensor | None = None
    boxes: Tensor | None = None
    reference: EncodedScan | None = None
    targets: Tensor | None = None
    anchors: Tensor | None = None
    labels: Tensor | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"there is no prompt '{self.kind}'; there are {', '.join(KINDS)}")

    @property
    def many(self) -> bool:
        """Whether any number of objects can answer a request, and not one at most."""
        return self.kind in ("all", "names")

    @property
    def marks_scan(self) -> bool:
        """Whether it has `marks` on the very scan that is searched."""
        return self.kind in MARKS

    def to(self, *args: Any, **kwargs: Any) -> "Prompt":
        """Move to a device, as a data sample does with its fields."""
        fields = vars(self).items()
        moved: dict = {k: v.to(*args, **kwargs) for k, v in fields if isinstance(v, Tensor)}
        return replace(self, **moved)
