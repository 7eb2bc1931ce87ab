"""How further heads attach to `MSTA3D`."""

from typing import Any

from mmdet3d.structures import Det3DDataSample
from torch import Tensor, nn

from msta3d.structures.decoder_io import Padded


class Head:
    """The base of what `model.heads` names. Override the methods that the head needs.

    A head is no module. It adds its layers to the model, beside `backbone` and `decoder`, so they
    are trained, saved and `frozen` by their own names, whatever the config calls the head.

    Args:
        model: The `MSTA3D`, which fills this in. Read the widths from it, such as
            `model.pooling.out_channels` and `model.decoder.num_classes`.
        **parts: The head's modules and parameters. Each becomes an attribute of the model.

    Attributes:
        trains_decoder: Whether `loss` runs the decoder and returns the criterion's terms, so that
            the model must not.
        open_vocabulary: Whether `predict` labels objects by the names that a dataset gives, so
            that the weights may have been trained on other classes.
    """

    trains_decoder = False
    open_vocabulary = False

    def __init__(self, model: Any, **parts: nn.Module | nn.Parameter | None) -> None:
        self.model, self.parts = model, tuple(parts)
        for name, part in parts.items():
            if hasattr(model, name):
                raise ValueError(f"{type(self).__name__}: the model already has a part '{name}'")
            setattr(model, name, part)

    def loss(
        self, points: list[Tensor], samples: list[Det3DDataSample], pooled: dict[str, Padded]
    ) -> dict[str, Tensor]:
        """Return weighted terms to add to the model's. Each name starts with "loss".

        Args:
            points: Each of B scenes' points, (N, 3 + C).
            samples: Their samples, with `gt_instances_3d`.
            pooled: The features of their "fine" and "coarse" superpoints, each (B, S, C).
        """
        return {}

    def predict(self, points: Tensor, sample: Det3DDataSample, feats: Tensor) -> None:
        """Add to one whole scene's sample, after the model and the heads before this one.

        A tensor that is put into `sample.pred_instances_3d` becomes a field of the results.

        Args:
            points: The scene's points, (N, 3 + C).
            sample: Its sample, with `pred_instances_3d`. Boxes are added later, to fit the masks.
            feats: Its fine superpoints' features, (S, C). Where tiles overlap they are blended,
                and where no tile was run they are zero.
        """

    def merge(self, sample: Det3DDataSample, views: list[Det3DDataSample]) -> None:
        """Merge what `predict` added to the samples of a scene's turned `views`.

        Args:
            sample: A copy of the first view's, with the merged objects. Each of those has the
                fields of one of its best masks.
            views: The samples after `predict`. Their `parents`, (S,), say which of their own fine
                superpoints holds each of the sample's.
        """

    def finish(self, sample: Det3DDataSample) -> None:
        """Add labels of single points to `pred_pts_seg`, once a scene's objects are final.

        It follows every head's `predict` and `merge`, and the boxes. Metrics read such labels;
        `msta3d segment` does not, and may skip this.
        """

    def adapt_weights(
        self, weights: dict[str, Tensor], saved: list[str], classes: list[str]
    ) -> dict[str, Tensor]:
        """Return the head's weights that depend on the classes, fitted with `carry_rows`.

        Args:
            weights: What `finetune_from` holds. Those of the head that it lacks start afresh.
            saved: The classes that they were trained on.
            classes: The model's classes.
        """
        return {}
