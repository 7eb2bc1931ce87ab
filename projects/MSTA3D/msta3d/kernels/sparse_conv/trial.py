"""Trying convolutions on a device: whether they agree with the plain one, and how fast they are."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from time import perf_counter

import torch
from torch import Tensor

from msta3d.kernels.sparse_conv import plain
from msta3d.kernels.voxel_grid import voxelize
from msta3d.structures.errors import one_line

SIDE = 250  # Of the surface that is convolved, in voxels. That makes about as many as a room has.
WIDTH = 64
REPEATS = 3
TOLERANCE = 0.01  # Of the largest value. Rounding to float16 or TF32 stays well below it.
DIFFERS = "its results differ from those of plain torch"

Convolve = Callable[..., Tensor]


def try_convolutions(
    candidates: Mapping[str, Convolve], device: torch.device
) -> dict[str, float | str]:
    """Return each candidate's seconds, or else why it cannot be used. "torch" is the plain one."""
    # A new thread is outside the caller's autocast, inference mode and activation checkpointing.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(_try_all, candidates, device).result()


def _try_all(candidates: Mapping[str, Convolve], device: torch.device) -> dict[str, float | str]:
    results: dict[str, float | str] = {}
    with torch.cuda.device(device if device.type == "cuda" else -1):
        network = _Network(device)
        expected = network.run(plain.convolve, half=False)
        for name, convolve in candidates.items():
            try:
                if all(_agree(network.run(convolve, half), expected) for half in (False, True)):
                    results[name] = network.seconds(convolve)
                else:
                    results[name] = DIFFERS
            except Exception as error:  # Compilers and libraries fail in ways of their own.
                results[name] = one_line(error)
        return results | {"torch": network.seconds(plain.convolve)}


def _agree(results: list[Tensor], expected: list[Tensor]) -> bool:
    pairs = zip(results, expected, strict=True)
    return all((a - b).abs().max() <= TOLERANCE * b.abs().max() for a, b in pairs)


class _Network:
    """Each kind of convolution in a row, on a wavy surface. It leaves the global seed alone."""

    def __init__(self, device: torch.device) -> None:
        x, y = torch.cartesian_prod(*[torch.arange(0, SIDE, 0.5)] * 2).T
        xyz = torch.stack([x, y, 8 * (x / 11).sin() * (y / 7).cos()], 1).to(device)
        self.grid = voxelize(xyz, [len(xyz)], 1.0)[0]
        _, down, up = self.grid.pyramid(1, drop_border=False)[0]
        self.rules = [self.grid.neighbours, down, up, *[self.grid.neighbours] * 3]
        generator = torch.Generator().manual_seed(0)

        def random(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator).to(device)

        self.x, self.grad = random(len(self.grid), 6), random(len(self.grid), WIDTH)
        self.weights = []
        for index, rules in enumerate(self.rules):
            offsets, width = len(rules.table), WIDTH if index else 6
            weight = random(offsets, width, WIDTH) * (3 / (offsets * width)) ** 0.5
            self.weights.append(weight.requires_grad_())

    def run(self, convolve: Convolve, half: bool) -> list[Tensor]:
        """Return the output and the weights' gradients, in float32 or under float16's autocast."""
        self.grid.neighbours.cache.clear()  # A back end makes its own tables for each scene.
        x = self.x
        with torch.autocast(x.device.type, torch.float16) if half else nullcontext():
            for weight, rules in zip(self.weights, self.rules, strict=True):
                x = convolve(x, weight, rules)
        return [x.detach(), *torch.autograd.grad(x.float(), self.weights, self.grad)]

    def seconds(self, convolve: Convolve) -> float:
        """Return the least time for a run in each precision."""
        times = []
        for _ in range(REPEATS):
            start = perf_counter()
            for half in (False, True):
                self.run(convolve, half)[-1].sum().item()  # This waits for the device.
            times.append(perf_counter() - start)
        return min(times)
