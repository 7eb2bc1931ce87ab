"""Register-tiled float32 kernels.

Both kernels keep a tile of `ROWS` sums, each one or two vectors wide, in registers while they
read feature rows in place, so nothing is gathered or scattered through memory. numba does not
vectorise such a tile on its own, so the tile is written in LLVM's vector instructions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, prange, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from msta3d.ops.jit import kernel

_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
AVX512 = "+avx512f" in (get_host_cpu_features() if _FEATURES is None else _FEATURES)
# The tile has to fit the vector registers; one that spills runs at half the speed.
ROWS, LANES = (8, 16) if AVX512 else (4, 8)
WIDE = 2 * LANES
BLOCK = 512  # Output rows whose sums stay in the cache while all offsets are applied.
PAIRS = 128  # Rows that the weight gradient keeps in the first-level cache.

_INT = ir.IntType(32)


def _emit_tile(
    b: ir.IRBuilder, width: int, steps: Any, scalar: Callable, vector: Callable, target: Callable
) -> None:
    """Emit `target(r)[:width] += sum over t of scalar(r, t) * vector(t)[:width]`, for all r."""
    kind = ir.VectorType(ir.FloatType(), width)
    fma = cgutils.get_or_insert_function(
        b.module, ir.FunctionType(kind, [kind] * 3), f"llvm.fmuladd.v{width}f32"
    )
    sums = [cgutils.alloca_once_value(b, kind(None)) for _ in range(ROWS)]
    with cgutils.for_range(b, steps) as loop:
        values = b.load(b.bitcast(vector(loop.index), kind.as_pointer()), align=4)
        for r, total in enumerate(sums):
            lane = b.insert_element(kind(None), b.load(scalar(r, loop.index)), _INT(0))
            splat = b.shuffle_vector(lane, lane, ir.VectorType(_INT, width)(None))
            b.store(b.call(fma, [splat, values, b.load(total)]), total)
    for r, total in enumerate(sums):
        address = b.bitcast(target(r), kind.as_pointer())
        b.store(b.fadd(b.load(address, align=4), b.load(total)), address, align=4)


class _Matrix:
    """Addresses in a contiguous 2D array."""

    def __init__(self, context: Any, b: ir.IRBuilder, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, b, value)
        self.b, self.data, self.width = b, array.data, b.extract_value(array.shape, 1)

    def at(self, row: Any, column: Any) -> Any:
        row, column = (self.width.type(i) if isinstance(i, int) else i for i in (row, column))
        return self.b.gep(self.data, [self.b.add(self.b.mul(row, self.width), column)])


def _tile(emit: Callable) -> Any:
    """Make an intrinsic of `emit(builder, width, four matrices, three integers)`.

    It takes the same arguments but the first two, and a last one: whether the tile is wide.
    """

    def typer(_: Any, m0: Any, m1: Any, m2: Any, m3: Any, i: Any, j: Any, k: Any, wide: Any) -> Any:
        def codegen(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
            pairs = zip(signature.args[:4], args[:4], strict=True)
            matrices = [_Matrix(context, b, *pair) for pair in pairs]
            with b.if_else(args[7]) as branches:
                for branch, width in zip(branches, (WIDE, LANES), strict=True):
                    with branch:
                        emit(b, width, *matrices, *args[4:7])

        return types.void(m0, m1, m2, m3, types.intp, types.intp, types.intp, wide), codegen

    return intrinsic(typer)


@_tile
def _forward_tile(
    b: Any, width: int, x: Any, panel: Any, out: Any, pairs: Any, first: Any, c_in: Any, col: Any
) -> None:
    def row(side: int, r: int) -> Any:
        return b.load(pairs.at(side, b.add(first, first.type(r))))

    rows = [x.at(row(0, r), 0) for r in range(ROWS)]
    _emit_tile(
        b,
        width,
        c_in,
        lambda r, t: b.gep(rows[r], [t]),
        lambda t: b.gep(panel.data, [b.mul(t, t.type(WIDE))]),
        lambda r: out.at(row(1, r), col),
    )


@_tile
def _weight_tile(
    b: Any, width: int, x: Any, grad: Any, out: Any, pairs: Any, count: Any, row: Any, col: Any
) -> None:
    _emit_tile(
        b,
        width,
        count,
        lambda r, t: b.gep(x.at(b.load(pairs.at(0, t)), row), [_INT(r)]),
        lambda t: grad.at(b.load(pairs.at(1, t)), col),
        lambda r: out.at(b.add(row, row.type(r)), col),
    )


@kernel(inline="always")
def _list_pairs(sources: np.ndarray, pairs: np.ndarray) -> int:
    """Write the (input row, position) of each entry that is not -1, without a branch."""
    count = np.uint64(0)
    for i in range(len(sources)):
        pairs[0, count], pairs[1, count] = sources[i], i
        count += np.uint64(sources[i] >= 0)
    return int(np.int64(count))


@kernel(inline="always")
def _aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    flat = np.zeros(rows * columns + 16, np.float32)
    skip = -(np.int64(flat.ctypes.data) // 4) % 16
    return flat[skip : skip + rows * columns].reshape(rows, columns)


@kernel(parallel=True)
def convolve(
    x: np.ndarray, weight: np.ndarray, table: np.ndarray, mirror: bool, out: np.ndarray
) -> None:
    """Fill `out` (V_out, C_out) from `x` (V_in, C_in) and `weight` (K, C_in, C_out).

    `table` is (K, V_out). With `mirror`, it is read with its offsets in reverse order.
    """
    offsets, c_in, c_out = weight.shape
    size = table.shape[1]
    padded = -(-c_out // LANES) * LANES
    # Whole rounds of four blocks, so that small levels still spread over the threads.
    blocks = 4 * -(-size // (4 * BLOCK))
    for block in prange(blocks):
        start, stop = block * size // blocks, (block + 1) * size // blocks
        sums = _aligned_zeros(stop - start + 1, padded)  # The last row absorbs the padding.
        panel = _aligned_zeros(c_in, WIDE)
        pairs = np.empty((2, BLOCK + ROWS), np.int64)
        for k in range(offsets):
            count = _list_pairs(table[offsets - 1 - k if mirror else k, start:stop], pairs)
            if count == 0:
                continue
            for p in range(count, count + ROWS):
                pairs[0, p], pairs[1, p] = 0, stop - start
            for col in range(0, padded, WIDE):
                for t in range(c_in):
                    source = weight[k, t, col : col + WIDE]
                    for c in range(len(source)):
                        panel[t, c] = source[c]
                for p in range(0, count, ROWS):
                    _forward_tile(x, panel, sums, pairs, p, c_in, col, col + WIDE <= padded)
        for i in range(stop - start):
            target = out[start + i]
            for c in range(c_out):
                target[c] = sums[i, c]


@kernel(parallel=True)
def weight_gradient(x: np.ndarray, grad: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """Add the weights' gradient to `out` (K, C_in, C_out), given the output's, (V_out, C_out).

    C_in is a multiple of `ROWS` and C_out one of `LANES`.
    """
    offsets, c_in, c_out = out.shape
    for k in prange(offsets):
        pairs = np.empty((2, PAIRS + 1), np.int64)
        sums = out[k]
        for start in range(0, table.shape[1], PAIRS):
            count = _list_pairs(table[k, start : start + PAIRS], pairs)
            if count == 0:
                continue
            rows = grad[start:]
            for col in range(0, c_out, WIDE):
                for row in range(0, c_in, ROWS):
                    _weight_tile(x, rows, sums, pairs, count, row, col, col + WIDE <= c_out)
