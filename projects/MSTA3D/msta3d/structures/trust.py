"""Which of our classes the config inside a stranger's checkpoint may build."""

from collections.abc import Callable
from typing import TypeVar

_Class = TypeVar("_Class", bound=type)

# Each trusted class, with the arguments that a checkpoint may not set. A subclass is not trusted.
TRUSTED: dict[type, frozenset[str]] = {}


def trusted(*ignored: str) -> Callable[[_Class], _Class]:
    """Vouch that a class, built from any plain data, touches no file and needs little memory.

    Args:
        *ignored: The arguments for which that does not hold, or that only training needs. They
            keep their defaults.
    """

    def mark(cls: _Class) -> _Class:
        TRUSTED[cls] = frozenset(ignored)
        return cls

    return mark
