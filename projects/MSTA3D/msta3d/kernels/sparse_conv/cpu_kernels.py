"""Register-tiled kernels.

A tile of `ROWS` sums, each one to three vectors wide, stays in registers while feature rows are
read in place, so nothing is gathered or scattered through memory. numba does not vectorise such
a tile on its own, so the tile is written in LLVM's vector instructions. It has to share this file
with the loops around it, since numba's cache does not notice a change in another.

Output rows are cut into blocks whose sums stay in the cache while all offsets are applied. Within
a block, each offset has a list of (source row, target row) pairs. All lists lie end to end in
`pairs` (P, 2), and list `block * K + k` runs from its entry in `starts` to the next. The blocks
before block b read no source row from `reach[b]` on.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from msta3d.kernels.jit import kernel

_CHOSEN = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = get_host_cpu_features() if _CHOSEN is None else _CHOSEN
AVX512, BFLOAT16 = "+avx512f" in _FEATURES, "+avx512bf16" in _FEATURES
# The tile has to fit the vector registers; one that spills runs at half the speed.
ROWS, LANES = (8, 16) if AVX512 else (4, 8)
PANEL = 3 * LANES

_intrinsic: Any = intrinsic  # Its type hints count the typing context among the arguments.
_INT, _INDEX = ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)


def _call(b: ir.IRBuilder, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [arg.type for arg in args])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), args)


def _add_product(b: ir.IRBuilder, total: Any, x: Any, y: Any) -> Any:
    return _call(b, f"llvm.fmuladd.v{LANES}f32", x, y, total)


def _add_paired_products(b: ir.IRBuilder, total: Any, x: Any, y: Any) -> Any:
    """Read each lane as two bfloat16 values, and add both products."""
    pairs = b.bitcast(x, _INTS), b.bitcast(y, _INTS)
    return _call(b, "llvm.x86.avx512bf16.dpbf16ps.512", total, *pairs)


def _vector(b: ir.IRBuilder, start: Any, index: int) -> Any:
    return b.gep(b.bitcast(start, _FLOATS.as_pointer()), [_INT(index)])


def _emit_tile(
    b: ir.IRBuilder,
    width: Any,
    steps: Any,
    operands: Callable,
    target: Callable,
    rows: Any = None,
    add: Callable = _add_product,
) -> None:
    """Emit `target(r)[:width] += sum over t of scalars[r] * vector[:width]`, for r below `rows`.

    `operands(t)` gives the addresses of the scalars and of the vector.
    """
    for count in (1, 2, 3):
        with b.if_then(b.icmp_signed("==", width, _INDEX(count * LANES))):
            sums = [
                [cgutils.alloca_once_value(b, _FLOATS(None)) for _ in range(count)]
                for _ in range(ROWS)
            ]
            with cgutils.for_range(b, steps) as loop:
                scalars, start = operands(loop.index)
                vectors = [b.load(_vector(b, start, v), align=4) for v in range(count)]
                for scalar, totals in zip(scalars, sums, strict=True):
                    lane = b.insert_element(_FLOATS(None), b.load(scalar), _INT(0))
                    splat = b.shuffle_vector(lane, lane, _INTS(None))
                    for vector, total in zip(vectors, totals, strict=True):
                        b.store(add(b, b.load(total), splat, vector), total)
            for r, totals in enumerate(sums):
                with b.if_then(b.icmp_signed("<", _INDEX(r), rows or _INDEX(ROWS)), likely=True):
                    start = target(r)
                    for v, total in enumerate(totals):
                        at = _vector(b, start, v)
                        b.store(b.fadd(b.load(at, align=4), b.load(total)), at, align=4)


class _Matrix:
    """Addresses in a contiguous 2D array."""

    def __init__(self, context: Any, b: ir.IRBuilder, kind: Any, value: Any) -> None:
        array = context.make_array(kind)(context, b, value)
        self.b, self.data, self.width = b, array.data, b.extract_value(array.shape, 1)

    def at(self, row: Any, column: Any) -> Any:
        return self.b.gep(self.data, [self.b.add(self.b.mul(row, self.width), column)])

    def pair(self, row: Any, side: int) -> Any:
        """Load an entry of an int32 matrix of two columns."""
        entry = self.b.gep(self.data, [self.b.add(self.b.add(row, row), _INDEX(side))])
        return self.b.sext(self.b.load(entry), _INDEX)


def _tile(emit: Callable) -> Any:
    """Make an intrinsic of `emit(builder, four matrices, integers)`, which takes two tuples."""

    def typer(_: Any, matrices: Any, integers: Any) -> Any:
        def codegen(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
            arrays, numbers = (cgutils.unpack_tuple(b, arg) for arg in args)
            emit(
                b,
                *(_Matrix(context, b, *pair) for pair in zip(matrices, arrays, strict=True)),
                *(context.cast(b, *n, types.int64) for n in zip(numbers, integers, strict=True)),
            )

        return types.void(matrices, integers), codegen

    return intrinsic(typer)


@_tile
def _forward_tile(b: Any, x: Any, panels: Any, out: Any, pairs: Any, *integers: Any) -> None:
    """Add `x[source] @ panels[panel]` to `out[target, col:end]` for `ROWS` pairs from `first`."""
    first, stop, panel, col, end, paired = integers
    zero, weights = _INDEX(0), panels.at(panel, _INDEX(0))
    rows = [x.at(pairs.pair(b.add(first, _INDEX(r)), 0), zero) for r in range(ROWS)]
    for mode, add in enumerate([_add_product, _add_paired_products][: 1 + BFLOAT16]):
        with b.if_then(b.icmp_signed("==", paired, _INDEX(mode))):
            _emit_tile(
                b,
                b.sub(end, col),
                x.width,
                lambda t: (
                    [b.gep(row, [t]) for row in rows],
                    b.gep(weights, [b.mul(t, _INDEX(PANEL))]),
                ),
                lambda r: out.at(pairs.pair(b.add(first, _INDEX(r)), 1), col),
                b.sub(stop, first),
                add,
            )


@_tile
def _weight_tile(b: Any, x: Any, grad: Any, out: Any, pairs: Any, *integers: Any) -> None:
    """Add `x[sources, row:row + ROWS].T @ grad[targets, col:end]` to `out` from row `top + row`."""
    first, stop, top, row, col, end = integers

    def operands(t: Any) -> tuple:
        source, target = (pairs.pair(b.add(first, t), side) for side in (0, 1))
        scalars = x.at(source, row)
        return [b.gep(scalars, [_INT(r)]) for r in range(ROWS)], grad.at(target, col)

    corner = b.add(top, row)
    _emit_tile(
        b,
        b.sub(end, col),
        b.sub(stop, first),
        operands,
        lambda r: out.at(b.add(corner, _INDEX(r)), col),
    )


@_intrinsic
def _prefetch(_: Any, matrix: Any, first: Any, stop: Any, part: Any, parts: Any) -> Any:
    """Ask for one of `parts` of the rows from `first` to `stop`, which need not exist."""

    def codegen(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        x, (first, stop, part, parts) = _Matrix(context, b, matrix, args[0]), args[1:]
        lines = b.add(
            b.sdiv(b.mul(b.sub(stop, first), x.width), b.shl(parts, _INDEX(4))), _INDEX(1)
        )
        with cgutils.for_range(b, lines) as loop:
            line = b.add(b.mul(part, lines), loop.index)
            address = b.bitcast(x.at(first, b.shl(line, _INDEX(4))), cgutils.voidptr_t)
            kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
            hint = cgutils.get_or_insert_function(b.module, kind, "llvm.prefetch.p0")
            b.call(hint, [address, _INT(0), _INT(2), _INT(1)])

    return types.void(matrix, *[types.int64] * 4), codegen


@kernel(_nrt=False)
def list_pairs(
    table: np.ndarray, step: int, pairs: np.ndarray, starts: np.ndarray, reach: np.ndarray
) -> None:
    """Fill the three arrays, which start as zeros, from `table` (K, V_out)."""
    count, highest = np.uint64(0), 0
    for index in range(len(starts) - 1):
        first = index // len(table) * step
        sources = table[index % len(table), first : first + step]
        for i in range(len(sources)):  # Without a branch: a pair that is absent is overwritten.
            pairs[count, 0], pairs[count, 1] = sources[i], first + i
            count += np.uint64(sources[i] >= 0)
            highest = max(highest, sources[i])
        starts[index + 1], reach[index // len(table) + 1] = count, highest + 1
    pairs[count, 0] = 0


@kernel(_nrt=False)
def pack(weight: np.ndarray, flip: bool, cols: np.ndarray, paired: bool, out: np.ndarray) -> None:
    """Copy the bits of `weight` (K, C_in, C_out) into panels, (K, panels, C_in, PANEL) uint32.

    With `flip`, `weight` is (K, C_out, C_in). With `paired`, rows
    2t and 2t + 1 of a panel are then rounded to bfloat16 and share row t.
    """
    for k in range(len(out)):
        for p in range(out.shape[1]):
            panel, width = out[k, p], cols[p + 1] - cols[p]
            if flip:
                for c in range(width):
                    source = weight[k, cols[p] + c]
                    for t in range(len(source)):
                        panel[t, c] = source[t]
            else:
                for t in range(len(panel)):
                    source = weight[k, t, cols[p] :]
                    for c in range(width):
                        panel[t, c] = source[c]
            for t in range(len(panel) // 2 if paired else 0):
                low, high, both = panel[2 * t], panel[2 * t + 1], panel[t]
                for c in range(PANEL):
                    both[c] = (low[c] + 0x8000) >> 16 | (high[c] + 0x8000) & 0xFFFF0000


@kernel(_nrt=False, fastmath={"contract"})
def convolve(
    begin: int,
    end: int,
    x: np.ndarray,
    panels: np.ndarray,
    cols: np.ndarray,
    paired: bool,
    mirror: bool,
    pairs: np.ndarray,
    starts: np.ndarray,
    reach: np.ndarray,
    step: int,
    initial: np.ndarray,
    norm: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` (V_out, C_out) with `initial` plus the convolution of `x` (V_in, C_in).

    Args:
        begin: The first block.
        end: The block after the last.
        x: With `paired`, each entry holds two bfloat16 channels.
        panels: From `pack`, (K * panels, C_in * PANEL).
        cols: The first column of each panel, and C_out.
        paired: Whether to multiply in bfloat16.
        mirror: Whether the weights' offsets are in reverse order.
        pairs: See above.
        starts: See above.
        reach: See above.
        step: The rows of a block.
        initial: (V_out, C_out), or one row for all.
        norm: The mean, scale and bias (3, C_out) of a norm and ReLU to end with, or no rows.
        out: The result.
    """
    count = len(cols) - 1
    offsets = len(panels) // count
    for block in range(begin, end):
        rows = range(block * step, min(len(out), (block + 1) * step))
        for i in rows:
            source, target = initial[min(i, len(initial) - 1)], out[i]
            for c in range(len(target)):
                target[c] = source[c]
        for k in range(offsets):
            if offsets > 1:  # Rows read out of order would each wait for memory.
                _prefetch(x, reach[block + 1], reach[block + 2], k, offsets)
            index = block * offsets + k
            stop, base = starts[index + 1], (offsets - 1 - k if mirror else k) * count
            for p in range(count):
                for first in range(starts[index], stop, ROWS):
                    place = first, stop, base + p, cols[p], cols[p + 1], paired
                    _forward_tile((x, panels, out, pairs), place)
        if len(norm):
            for i in rows:
                target = out[i]
                for c in range(len(target)):
                    value = (target[c] - norm[0, c]) * norm[1, c] + norm[2, c]
                    target[c] = np.float32(0) if value < 0 else value


@kernel(_nrt=False)
def weight_gradient(
    begin: int,
    end: int,
    x: np.ndarray,
    grad: np.ndarray,
    cols: np.ndarray,
    pairs: np.ndarray,
    starts: np.ndarray,
    reach: np.ndarray,
    step: int,
    strips: int,
    groups: int,
    out: np.ndarray,
) -> None:
    """Add the weights' gradient to `out` (K * C_in, C_out), given the output's, (V_out, C_out).

    A task owns one of `strips` parts of C_in, each a multiple of `ROWS`, at one of `groups` sets
    of offsets. So the order of each sum does not depend on the number of tasks.
    """
    c_in = x.shape[1]
    offsets, height = len(out) // c_in, c_in // strips
    for task in range(begin, end):
        group, top = task // strips, task % strips * height
        for index in range(len(starts) - 1):
            block, k = divmod(index, offsets)
            if offsets > 1:
                _prefetch(x, reach[block + 1], reach[block + 2], k, offsets)
                _prefetch(grad, (block + 1) * step, (block + 2) * step, k, offsets)
            if k % groups == group and starts[index] < starts[index + 1]:
                for p in range(len(cols) - 1):
                    for row in range(top, top + height, ROWS):
                        place = (
                            starts[index],
                            starts[index + 1],
                            k * c_in,
                            row,
                            cols[p],
                            cols[p + 1],
                        )
                        _weight_tile((x, grad, out, pairs), place)
