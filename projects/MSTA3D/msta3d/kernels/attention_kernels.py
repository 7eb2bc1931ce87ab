"""Masked attention whose work grows with the pairs that may attend, and with no others.

Channel c belongs to head `c % heads`. So each lane of a vector of `LANES` channels always serves
one head, and one pair's scores, softmax and sums take whole vectors for all heads at once.

For one query and one tile of tokens, `chosen` lists the allowed rows of `kv`, and scratch arrays
hold one vector for each. They are taken four at a time, so the list ends in repeats of no weight.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from msta3d.kernels.jit import kernel

LANES = 16  # LLVM splits these vectors where the registers are narrower.
QUERIES = 64  # That share a tile of tokens in the forward pass.
TILE = 4096  # The values of the keys that stay in the first-level cache.
_intrinsic: Any = intrinsic  # Its type hints count the typing context among the arguments.
_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)


class _Vector(types.Type):
    """`LANES` floats in registers."""


_VECTOR = _Vector("msta3d.vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _address(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, b, args[0])
    offset = b.add(b.mul(args[1], b.extract_value(array.shape, 1)), args[2])
    return b.bitcast(b.gep(array.data, [offset]), _FLOATS.as_pointer())


@_intrinsic
def _load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def codegen(context: Any, b: ir.IRBuilder, *call: Any) -> Any:
        return b.load(_address(context, b, *call), align=4)

    return _VECTOR(matrix, types.int64, types.int64), codegen


@_intrinsic
def _splat(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def codegen(context: Any, b: ir.IRBuilder, *call: Any) -> Any:
        value = b.load(b.bitcast(_address(context, b, *call), ir.FloatType().as_pointer()))
        lane = b.insert_element(_FLOATS(None), value, _INT(0))
        return b.shuffle_vector(lane, lane, _INTS(None))

    return _VECTOR(matrix, types.int64, types.int64), codegen


@_intrinsic
def _store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    def codegen(context: Any, b: ir.IRBuilder, signature: Any, args: Any) -> None:
        b.store(args[3], _address(context, b, signature, args), align=4)

    return types.void(matrix, types.int64, types.int64, _VECTOR), codegen


def _binary(emit: Callable, second: Any = _VECTOR) -> Any:
    """Make an intrinsic of `emit(builder, vector, second)`."""
    return intrinsic(lambda _, x, y: (_VECTOR(x, second), lambda _, b, __, args: emit(b, *args)))


def _operator(function: Callable, name: str) -> None:
    apply = _binary(lambda b, x, y: getattr(b, name)(x, y, flags=["contract"]))
    overload(function)(lambda x, y: (lambda x, y: apply(x, y)) if x == y == _VECTOR else None)


for _name in ("add", "sub", "mul"):
    _operator(getattr(operator, _name), f"f{_name}")
_maximum = _binary(lambda b, x, y: b.select(b.fcmp_ordered(">", y, x), y, x))


@_intrinsic
def _zeros(_: Any) -> Any:
    return _VECTOR(), lambda *_: _FLOATS(None)


@_binary
def _exp_of_difference(b: ir.IRBuilder, x: Any, y: Any) -> Any:
    """exp(x - y) for x <= y, as 2^n times a series. It stops at 2^-80, short of the denormals."""

    def constant(value: float) -> Any:
        return _FLOATS([value] * LANES)

    power, floor = b.fmul(b.fsub(x, y), constant(1 / math.log(2))), constant(-80)
    power = b.select(b.fcmp_ordered("<", power, floor), floor, power)  # NaN stays NaN.
    shift = constant(1.5 * 2**23 + 127)
    rounded = b.fadd(power, shift)  # Its low bits are now the exponent of 2^n.
    rest = b.fsub(power, b.fsub(rounded, shift))
    total, *terms = (constant(math.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))
    for term in terms:
        total = b.fadd(b.fmul(total, rest, flags=["contract"]), term, flags=["contract"])
    return b.fmul(total, b.bitcast(b.shl(b.bitcast(rounded, _INTS), _INTS([23] * LANES)), _FLOATS))


def _emit_sum_heads(b: ir.IRBuilder, x: Any, heads: Any) -> Any:
    """Give each lane the sum of its head's lanes."""
    total = cgutils.alloca_once_value(b, x)
    for step in (8, 4, 2, 1):
        with b.if_then(b.icmp_signed("<=", heads, heads.type(step))):
            x = b.load(total)
            others = b.shuffle_vector(x, x, _INTS([lane ^ step for lane in range(LANES)]))
            b.store(b.fadd(x, others), total)
    return b.load(total)


_sum_heads = _binary(_emit_sum_heads, types.int64)


# Without reference counts, which would cost more than these calls' work.
_inner = kernel(_nrt=False, forceinline=True)


@_inner
def _choose(
    allowed: np.ndarray, i: int, first: int, stop: int, base: int, chosen: np.ndarray
) -> int:
    count = np.uint64(0)
    for token in range(first, stop):
        chosen[count] = base + token
        count += np.uint64(allowed[np.uint64(i), np.uint64(token)])
    for n in range(3):
        chosen[count + np.uint64(n)] = chosen[0]
    return int(np.int64(count))


@_inner
def _dots(
    x: np.ndarray, i: int, kv: np.ndarray, at: int, chosen: np.ndarray, count: int, out: np.ndarray
) -> None:
    """Write each lane's part of the products of `x[i]` with the chosen rows from column `at`."""
    for n in range(0, count, 4):
        j0, j1, j2, j3 = chosen[n], chosen[n + 1], chosen[n + 2], chosen[n + 3]
        s0 = s1 = s2 = s3 = _zeros()
        for c in range(0, x.shape[1], LANES):
            own, col = _load(x, i, c), at + c
            s0, s1 = s0 + own * _load(kv, j0, col), s1 + own * _load(kv, j1, col)
            s2, s3 = s2 + own * _load(kv, j2, col), s3 + own * _load(kv, j3, col)
        _store(out, n, 0, s0)
        _store(out, n + 1, 0, s1)
        _store(out, n + 2, 0, s2)
        _store(out, n + 3, 0, s3)


@_inner
def _add_rows(
    x: np.ndarray, i: int, kv: np.ndarray, at: int, chosen: np.ndarray, count: int, by: np.ndarray
) -> None:
    """Add to `x[i]` the chosen rows from column `at`, each times its vector in `by`."""
    for n in range(3):
        _store(by, count + n, 0, _zeros())
    for n in range(0, count, 4):
        j0, j1, j2, j3 = chosen[n], chosen[n + 1], chosen[n + 2], chosen[n + 3]
        w0, w1 = _load(by, n, 0), _load(by, n + 1, 0)
        w2, w3 = _load(by, n + 2, 0), _load(by, n + 3, 0)
        for c in range(0, x.shape[1], LANES):
            col = at + c
            total = _load(x, i, c) + w0 * _load(kv, j0, col) + w1 * _load(kv, j1, col)
            _store(x, i, c, total + w2 * _load(kv, j2, col) + w3 * _load(kv, j3, col))


@_inner
def _mix(values: np.ndarray, n: int, mix: np.ndarray) -> Any:
    """Return the vector `values[n]` with its heads mixed; as it is if `mix` has no rows."""
    total = _zeros() if len(mix) else _load(values, n, 0)
    for head in range(len(mix)):
        total = total + _splat(values, n, head) * _load(mix, head, 0)
    return total


@kernel()
def attend(
    begin: int,
    end: int,
    q: np.ndarray,
    kv: np.ndarray,
    allowed: np.ndarray,
    heads: int,
    mix: np.ndarray,
    softmax: np.ndarray,
    out: np.ndarray,
) -> None:
    """Attend, with a softmax that is brought up to date after each tile of tokens.

    Args:
        begin: The first query.
        end: The query after the last.
        q: The scaled queries, (B * Q, D).
        kv: Keys and values side by side, (B * S, 2 D).
        allowed: (B * Q, S) bool.
        heads: A divisor of `LANES`.
        mix: What each head's score adds to each lane's, (heads, LANES), or no rows.
        softmax: Takes each query's highest score and sum of weights, (B * Q, 2 LANES). They
            start as the lowest float and 0.
        out: Takes the sums under those weights, and starts as zeros, (B * Q, D).
    """
    size, dims = allowed.shape[1], q.shape[1]
    queries, tile = len(q) // (len(kv) // size), -(-TILE // dims)
    for start in range(begin, end, QUERIES):
        chosen, scores = np.empty(tile + 3, np.int64), np.empty((tile + 3, LANES), np.float32)
        for first in range(0, size, tile):
            for i in range(start, min(end, start + QUERIES)):
                count = _choose(
                    allowed, i, first, min(size, first + tile), i // queries * size, chosen
                )
                if count == 0:
                    continue
                _dots(q, i, kv, np.int64(0), chosen, count, scores)
                highest = before = _load(softmax, i, 0)
                for n in range(count):
                    _store(scores, n, 0, _sum_heads(_load(scores, n, 0), heads))
                    _store(scores, n, 0, _mix(scores, n, mix))
                    highest = _maximum(highest, _load(scores, n, 0))
                fade = _exp_of_difference(before, highest)
                total = _load(softmax, i, LANES) * fade
                for n in range(count):
                    weight = _exp_of_difference(_load(scores, n, 0), highest)
                    total = total + weight
                    _store(scores, n, 0, weight)
                for c in range(0, dims, LANES):
                    _store(out, i, c, _load(out, i, c) * fade)
                _add_rows(out, i, kv, dims, chosen, count, scores)
                _store(softmax, i, 0, highest)
                _store(softmax, i, LANES, total)


@kernel()
def gradients(
    begin: int,
    end: int,
    q: np.ndarray,
    kv: np.ndarray,
    allowed: np.ndarray,
    heads: int,
    mix: np.ndarray,
    unmix: np.ndarray,
    softmax: np.ndarray,
    grad: np.ndarray,
    expected: np.ndarray,
    grad_q: np.ndarray,
    grad_kv: np.ndarray,
    grad_mix: np.ndarray,
) -> None:
    """Add up the gradients of `attend`.

    `grad` is the gradient of `out`, and `expected` (B * Q, LANES) each lane's part of its product
    with the weighted mean. Each scene's tokens are cut into P parts, each a task with its own
    share of `grad_q`, (P * B * Q, D), and of `grad_mix`, (P * B * Q, len(mix) * LANES). `unmix`
    is `mix` for the transposed matrix.
    """
    size, dims = allowed.shape[1], q.shape[1]
    scenes, parts, tile = len(kv) // size, len(grad_q) // len(q), -(-TILE // (2 * dims))
    queries = len(q) // scenes
    for task in range(begin, end):
        scene, part = task // parts, task % parts
        chosen, stop = np.empty(tile + 3, np.int64), (part + 1) * size // parts
        scores = np.empty((tile + 3, LANES), np.float32)
        slopes = np.empty((tile + 3, LANES), np.float32)
        for first in range(part * size // parts, stop, tile):
            for i in range(scene * queries, (scene + 1) * queries):
                count = _choose(allowed, i, first, min(stop, first + tile), scene * size, chosen)
                _dots(q, i, kv, np.int64(0), chosen, count, scores)
                _dots(grad, i, kv, dims, chosen, count, slopes)
                own = part * len(q) + i
                for n in range(count):
                    _store(scores, n, 0, _sum_heads(_load(scores, n, 0), heads))
                    slope = _sum_heads(_load(slopes, n, 0) - _load(expected, i, 0), heads)
                    weight = _exp_of_difference(_mix(scores, n, mix), _load(softmax, i, 0))
                    slope = weight * slope
                    for head in range(len(mix)):
                        total = _load(grad_mix, own, head * LANES) + _splat(scores, n, head) * slope
                        _store(grad_mix, own, head * LANES, total)
                    _store(scores, n, 0, weight)
                    _store(slopes, n, 0, slope)
                for n in range(count if len(mix) else 0):
                    _store(slopes, n, 0, _mix(slopes, n, unmix))
                _add_rows(grad_q, own, kv, np.int64(0), chosen, count, slopes)
                for n in range(count):
                    weight, slope, j = _load(scores, n, 0), _load(slopes, n, 0), chosen[n]
                    for c in range(0, dims, LANES):
                        v = dims + c
                        _store(grad_kv, j, c, _load(grad_kv, j, c) + slope * _load(q, i, c))
                        _store(grad_kv, j, v, _load(grad_kv, j, v) + weight * _load(grad, i, c))
