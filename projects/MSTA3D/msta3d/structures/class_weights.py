"""Carrying weights over to a model for other classes."""

from abc import ABC, abstractmethod

from torch import Tensor


class Adaptable(ABC):
    """A module that knows how to start from another model's weights, for `finetune_from`."""

    @abstractmethod
    def adapt_weights(
        self, weights: dict[str, Tensor], prefix: str, saved: list[str], classes: list[str]
    ) -> dict[str, Tensor]:
        """Return what to put into `weights`, so that they fit this module.

        Args:
            weights: Those of a whole model.
            prefix: What this module's names start with, there and in the result.
            saved: The classes that `weights` were trained on; none if they are unknown.
            classes: This model's classes.
        """


def carry_rows(own: Tensor, given: Tensor, saved: list[str], classes: list[str]) -> Tensor:
    """Return a class layer's weights for `classes`, with the rows of those that `saved` names.

    Args:
        own: The fresh weights, with a row for each of `classes`. If there is one more, such as
            for "no object", it is carried over too.
        given: The trained weights, likewise for `saved`.
        saved: The classes of `given`.
        classes: The classes of `own`.
    """
    rows = {row: saved.index(name) for row, name in enumerate(classes) if name in saved}
    if len(own) > len(classes):
        rows[-1] = -1
    result = own.cpu().clone()
    result[list(rows)] = given[list(rows.values())]
    return result
