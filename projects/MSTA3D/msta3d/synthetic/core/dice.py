from typing import TypeVar

from numpy.random import Generator

T = TypeVar("T")


class Dice(Generator):
    """A NumPy generator with short names for the single draws that furniture is made of."""

    def __call__(self, low: float, high: float) -> float:
        """Return a number between the two."""
        return low + (high - low) * self.random()

    def about(self, spread: float) -> float:
        """Return a normally distributed number around 0."""
        return spread * self.standard_normal()

    def chance(self, probability: float) -> bool:
        """Return True with this probability."""
        return self.random() < probability

    def count(self, least: int, most: int) -> int:
        """Return an integer from `least` to `most`, inclusive."""
        return least + int((most + 1 - least) * self.random())

    def pick(self, *options: T) -> T:
        """Return one of the options. Repeat one to make it likelier."""
        return options[int(len(options) * self.random())]

    def side(self) -> int:
        """Return -1 or 1."""
        return self.pick(-1, 1)
