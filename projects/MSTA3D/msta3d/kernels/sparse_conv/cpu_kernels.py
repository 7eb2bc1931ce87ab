"""Register-tiled kernels.

A tile of `ROWS` sums, each one to three vectors wide, stays in registers while feature rows are
read in place, so nothing is gathered or scattered through memory. numba does not vectorise such
a tile on its own, so the tile is written in LLVM's vector instructions. It has to share this file
with the loops around it, since numba's cache does not notice a change in another.

Output rows are cut into blocks whose sums stay in the cache while all offsets are applied. Within
a block, each offset has a list of (source row, target row) pairs. All lists lie end to end in
`pairs` (P, 2), and list `block * K + k` runs from its entry in `starts` to the next. The blocks
before block b read no source row from `reach[b]` on.

*Paired* factors hold two int16 in each entry, and take half the instructions and half the memory.
Each row of features and each column of weights is scaled to the length `NORM`. So no entry
overflows, and by the Cauchy-Schwarz inequality no sum does.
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
AVX512, INT16 = "+avx512bw" in _FEATURES, "+avx2" in _FEATURES
# The tile has to fit the vector registers; one that spills runs at half the speed.
ROWS, LANES = (8, 16) if AVX512 else (4, 8)
PANEL = 3 * LANES
CHUNK = 48  # The pairs whose rows stay in the first-level cache for the weights' gradient.
NORM = np.float32(32_700)

_intrinsic: Any = intrinsic  # Its type hints count the typing context among the arguments.
_INT, _INDEX = ir.IntType(32), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * LANES)


def _call(b: ir.IRBuilder, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return b.call(cgutils.get_or_insert_function(b.module, kind, name), args)


def _add_product(b: ir.IRBuilder, total: Any, x: Any, y: Any) -> Any:
    return _call(b, f"llvm.fmuladd.v{LANES}f32", _FLOATS, x, y, total)


def _add_paired_products(b: ir.IRBuilder, total: Any, x: Any, y: Any) -> Any:
    """Read each lane as two int16, and add both products. With VNNI, that is one instruction."""
    name = "llvm.x86.avx512.pmaddw.d.512" if AVX512 else "llvm.x86.avx2.pmadd.wd"
    return b.add(total, _call(b, name, _INTS, b.bitcast(x, _SHORTS), b.bitcast(y, _SHORTS)))


def _splat(b: ir.IRBuilder, address: Any) -> Any:
    lane = b.insert_element(_FLOATS(None), b.load(address), _INT(0))
    return b.shuffle_vector(lane, lane, _INTS(None))


def _vector(b: ir.IRBuilder, start: Any, index: int) -> Any:
    return b.gep(b.bitcast(start, _FLOATS.as_pointer()), [_INT(index)])


def _emit_tile(
    b: ir.IRBuilder,
    width: Any,
    steps: Any,
    operands: Callable,
    target: Callable,
    rows: Any = None,
    scales: tuple[Callable, Any] | None = None,
) -> None:
    """Emit `target(r)[:width] += sum over t of scalars[r] * vector[:width]`, for r below `rows`.

    `operands(t)` gives the addresses of the scalars and of the vector. Paired factors come with
    `scales`: what gives the address of a row's, and the address of the columns'.
    """
    kind, add = (_INTS, _add_paired_products) if scales else (_FLOATS, _add_product)
    for count in (1, 2, 3):
        with b.if_then(b.icmp_signed("==", width, _INDEX(count * LANES))):
            sums = [
                [cgutils.alloca_once_value(b, kind(None)) for _ in range(count)]
                for _ in range(ROWS)
            ]
            with cgutils.for_range(b, steps) as loop:
                scalars, start = operands(loop.index)
                vectors = [b.load(_vector(b, start, v), align=4) for v in range(count)]
                for scalar, totals in zip(scalars, sums, strict=True):
                    splat = _splat(b, scalar)
                    for vector, total in zip(vectors, totals, strict=True):
                        b.store(add(b, b.load(total), splat, vector), total)
            for r, totals in enumerate(sums):
                with b.if_then(b.icmp_signed("<", _INDEX(r), rows or _INDEX(ROWS)), likely=True):
                    start, own = target(r), scales and _splat(b, scales[0](r))
                    for v, total in enumerate(totals):
                        at, value = _vector(b, start, v), b.load(total)
                        if scales:
                            value = b.fmul(b.sitofp(value, _FLOATS), own)
                            column = b.load(_vector(b, scales[1], v), align=4)
                            value = _add_product(b, b.load(at, align=4), value, column)
                        else:
                            value = b.fadd(b.load(at, align=4), value)
                        b.store(value, at, align=4)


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
    """Make an intrinsic of `emit(builder, matrices, integers)`, which takes two tuples."""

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
def _forward_tile(b: Any, x: Any, scales: Any, panels: Any, out: Any, pairs: Any, *at: Any) -> None:
    """Add `x[source] @ panels[panel]` to `out[target, col:end]` for `ROWS` pairs from `first`."""
    first, stop, panel, col, end, paired = at
    zero = _INDEX(0)
    sources = [pairs.pair(b.add(first, _INDEX(r)), 0) for r in range(ROWS)]
    rows = [x.at(source, zero) for source in sources]

    def weights(t: Any) -> Any:
        return panels.at(panel, b.mul(t, _INDEX(PANEL)))

    modes = None, (lambda r: scales.at(zero, sources[r]), weights(x.width))
    for mode in range(1 + INT16):
        with b.if_then(b.icmp_signed("==", paired, _INDEX(mode))):
            _emit_tile(
                b,
                b.sub(end, col),
                x.width,
                lambda t: ([b.gep(row, [t]) for row in rows], weights(t)),
                lambda r: out.at(pairs.pair(b.add(first, _INDEX(r)), 1), col),
                b.sub(stop, first),
                modes[mode],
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
def count_pairs(
    begin: int, end: int, table: np.ndarray, step: int, counts: np.ndarray, reach: np.ndarray
) -> None:
    """Write each list's length, (blocks, K), and the row after each block's last source."""
    for block in range(begin, end):
        highest = np.int32(-1)
        for k in range(len(table)):
            sources, count = table[k, block * step : (block + 1) * step], 0
            for i in range(len(sources)):
                count, highest = count + (sources[i] >= 0), max(highest, sources[i])
            counts[block, k] = count
        reach[block] = highest + 1


@kernel(_nrt=False)
def list_pairs(
    begin: int, end: int, table: np.ndarray, step: int, starts: np.ndarray, pairs: np.ndarray
) -> None:
    """Fill the lists from `begin` to `end` from `table` (K, V_out)."""
    for index in range(begin, end):
        sources, target = table[index % len(table)], np.uint64(index // len(table) * step)
        count, stop = np.uint64(starts[index]), np.uint64(starts[index + 1])
        while count < stop:  # Without a branch: a pair that is absent is overwritten.
            pairs[count, 0], pairs[count, 1] = sources[target], target
            count += np.uint64(sources[target] >= 0)
            target += np.uint64(1)


@kernel(fastmath={"contract"}, error_model="numpy")
def pack(
    begin: int,
    end: int,
    weight: np.ndarray,
    flip: bool,
    cols: np.ndarray,
    paired: bool,
    out: np.ndarray,
) -> None:
    """Copy `weight` (K, C_in, C_out) into panels, (K * panels, C_in, PANEL).

    With `flip`, `weight` is (K, C_out, C_in). With `paired`, rows 2t and 2t + 1 of a panel then
    share row t, and the row after those holds the columns' scales.
    """
    scale, words = np.empty(PANEL, np.float32), out.view(np.int32)
    for index in range(begin, end):
        k, p = divmod(index, len(cols) - 1)
        panel, width = out[index], cols[p + 1] - cols[p]
        if flip:
            for c in range(width):
                for t in range(len(panel)):
                    panel[t, c] = weight[k, cols[p] + c, t]
        else:
            for t in range(len(panel)):
                for c in range(width):
                    panel[t, c] = weight[k, t, np.uint64(cols[p] + c)]
        if paired:
            scale[:] = 1e-36
            for t in range(len(panel)):
                for c in range(width):
                    scale[c] += panel[t, c] * panel[t, c]
            for c in range(width):
                scale[c] = NORM / np.sqrt(scale[c])
            for t in range(len(panel) // 2):
                for c in range(width):
                    low = np.int32(np.rint(panel[2 * t, c] * scale[c]))
                    high = np.int32(np.rint(panel[2 * t + 1, c] * scale[c]))
                    words[index, t, c] = low & 0xFFFF | high << 16
            for c in range(width):
                panel[len(panel) // 2, c] = 1 / scale[c]


@kernel(_nrt=False, fastmath={"contract", "reassoc"}, error_model="numpy")
def pair_rows(begin: int, end: int, x: np.ndarray, out: np.ndarray, scales: np.ndarray) -> None:
    """Round `x` (V, C) to int16 in `out`, with a scale for each row, (1, V)."""
    for i in range(begin, end):
        source, target, squares = x[i], out[i], np.float32(1e-36)
        for c in range(len(source)):
            squares += source[c] * source[c]
        scales[0, i] = np.sqrt(squares) / NORM
        factor = np.float32(1) / scales[0, i]
        for c in range(len(source)):
            target[c] = np.int32(np.rint(source[c] * factor))


@kernel(_nrt=False, fastmath={"contract"})
def convolve(
    begin: int,
    end: int,
    shares: np.ndarray,
    x: np.ndarray,
    scales: np.ndarray,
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
        begin: The first share of the blocks.
        end: The share after the last.
        shares: The first block of each, and the number of blocks.
        x: With `paired`, each entry holds two channels.
        scales: With `paired`, those of its rows, (1, V_in).
        panels: From `pack`, (K * panels, C_in * PANEL).
        cols: The first column of each panel, and C_out.
        paired: Whether both factors are paired.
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
    for block in range(shares[begin], shares[end]):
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
                    _forward_tile((x, scales, panels, out, pairs), place)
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
    shares: np.ndarray,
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
    """Add the weights' gradient to `out` (P, K * C_in, C_out), given the output's, (V_out, C_out).

    A task owns one of P `shares` of the blocks, and in it one of `strips` parts of C_in, each a
    multiple of `ROWS`, at one of `groups` sets of offsets. So the order of each sum depends on the
    shares alone.
    """
    c_in = x.shape[1]
    offsets, height = out.shape[1] // c_in, c_in // strips
    for task in range(begin, end):
        share, group, top = (
            task // strips // groups,
            task // strips % groups,
            task % strips * height,
        )
        for index in range(shares[share] * offsets, shares[share + 1] * offsets):
            block, k = divmod(index, offsets)
            if offsets > 1:
                _prefetch(x, reach[block + 1], reach[block + 2], k, offsets)
                _prefetch(grad, (block + 1) * step, (block + 2) * step, k, offsets)
            stop = starts[index + 1] if k % groups == group else 0
            for first in range(starts[index], stop, CHUNK):
                for p in range(len(cols) - 1):
                    for row in range(top, top + height, ROWS):
                        place = first, min(first + CHUNK, stop), k * c_in, row, cols[p], cols[p + 1]
                        _weight_tile((x, grad, out[share], pairs), place)
