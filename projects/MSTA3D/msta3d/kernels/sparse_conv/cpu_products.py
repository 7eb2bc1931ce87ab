"""The two products of a convolution or a linear layer on the CPU kernels, without autograd."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from msta3d.kernels.buffers import empty_floats
from msta3d.kernels.sparse_conv import cpu_kernels
from msta3d.kernels.sparse_conv.cpu_kernels import INT16, LANES, PANEL, ROWS
from msta3d.kernels.threads import run_tasks

BLOCK = 512  # The most rows in a block.
_NO_NORM = np.empty((0, 0), np.float32)


class Pairs(NamedTuple):
    """Which rows are connected, as `cpu_kernels` describes it, and the number of output rows."""

    pairs: np.ndarray
    starts: np.ndarray
    reach: np.ndarray
    step: int
    size: int

    @classmethod
    def of(cls, table: Tensor) -> "Pairs":
        """List the entries of `table` (K, V_out) that are not -1."""
        table, (offsets, size) = table.contiguous(), table.shape
        # Whole rounds of four blocks, so that small levels still spread over the threads.
        blocks = 4 * math.ceil(size / (4 * BLOCK))
        step = ROWS * math.ceil(size / max(ROWS * blocks, 1))
        starts, reach = np.zeros(blocks * offsets + 1, np.int64), np.zeros(blocks + 2, np.int64)
        counts = starts[1:].reshape(blocks, offsets)
        run_tasks(cpu_kernels.count_pairs, blocks, table, step, counts, reach[1:])
        starts, reach = starts.cumsum(), np.maximum.accumulate(reach)
        # The last tile reads past the last pair.
        pairs = np.zeros((starts[-1] + ROWS, 2), np.int32)
        run_tasks(cpu_kernels.list_pairs, blocks * offsets, table, step, starts, pairs)
        return cls(pairs, starts, reach, step, size)

    def shares(self, count: int, offsets: int) -> np.ndarray:
        """Cut the blocks into `count` runs with about as many pairs. Returns the count + 1 ends."""
        ends = self.starts[::offsets]
        middles = (ends[:-1] + ends[1:]) / 2
        return np.r_[0, middles.searchsorted(np.arange(1, count) * ends[-1] / count), len(middles)]


@cache
def _panel_columns(width: int) -> np.ndarray:
    """Cut a multiple of `LANES` into panels of three vectors, or two to avoid a single one."""
    cols = [*range(0, width, PANEL), width]
    if width > PANEL and width % PANEL == LANES:
        cols[-2] -= LANES
    return np.array(cols, np.int64)


def _pad(x: Tensor, multiple: int, dim: int = -1) -> Tensor:
    missing = -x.shape[dim] % multiple
    return F.pad(x, (0, 0) * (-1 - dim) + (0, missing)) if missing else x


def multiply(
    x: Tensor,
    weight: Tensor,
    pairs: Pairs,
    *,
    flip: bool = False,
    mirror: bool = False,
    int16: bool = False,
    initial: Tensor | None = None,
    norm: np.ndarray | None = None,
) -> Tensor:
    """Return the sum over each output row's pairs of `x[source] @ weight[k]`, (V_out, C_out).

    Args:
        x: (V_in, C_in).
        weight: (K, C_in, C_out).
        pairs: The rows to connect.
        flip: `weight` is (K, C_out, C_in).
        mirror: Its offsets are in reverse order.
        int16: Round both factors, if C_in is even and the processor gains by it.
        initial: What the sums start from, (V_out, C_out) or (1, C_out).
        norm: The mean, scale and bias (3, C_out) of a norm and ReLU to end with.
    """
    axis, c_in = -2 if flip else -1, x.shape[1]
    c_out, weight = weight.shape[axis], _pad(weight, LANES, axis)
    width, paired = weight.shape[axis], int16 and INT16 and c_in % 2 == 0
    cols = _panel_columns(width)
    panels = empty_floats(len(weight) * (len(cols) - 1), c_in, PANEL)
    run_tasks(cpu_kernels.pack, len(panels), weight, flip, cols, paired, panels)
    scales = np.empty((1, len(x) * paired), np.float32)
    if paired:
        x, floats = empty_floats(len(x), c_in // 2), x
        run_tasks(cpu_kernels.pair_rows, len(x), floats, x.numpy().view(np.int16), scales)
    out = empty_floats(pairs.size, width)
    run_tasks(
        cpu_kernels.convolve,
        threads := torch.get_num_threads(),
        pairs.shares(threads, len(weight)),
        *(x, scales, panels.flatten(1), cols, paired, mirror, *pairs[:4]),
        np.zeros((1, width), np.float32) if initial is None else _pad(initial, LANES),
        _NO_NORM if norm is None else _pad(torch.from_numpy(norm), LANES),
        out,
    )
    return out if width == c_out else out[:, :c_out].clone()


def correlate(x: Tensor, y: Tensor, pairs: Pairs, offsets: int) -> Tensor:
    """Return `x[sources].T @ y[targets]` for each offset, (K, C_x, C_y)."""
    wide_x, wide_y, threads = _pad(x, ROWS), _pad(y, LANES), torch.get_num_threads()
    height, width = wide_x.shape[1], wide_y.shape[1]
    # Threads that share out the rows each read fewer, but need sums of their own.
    shares = 4 if pairs.size > 16 * BLOCK else 1
    out, each = empty_floats(shares, offsets, height, width).zero_(), -(-threads // shares)
    strips = math.gcd(each, height // ROWS)
    run_tasks(
        cpu_kernels.weight_gradient,
        shares * each,
        pairs.shares(shares, offsets),
        *(wide_x, wide_y, _panel_columns(width), *pairs[:4], strips, each // strips),
        out.flatten(1, 2),
    )
    return sum(out[1:], out[0])[:, : x.shape[1], : y.shape[1]]
