"""Triton kernels of the sparse convolution. They read rows in place and sum in float32.

Each program owns its part of the result, so there are no atomics and a run repeats bit for bit.
"""

# Triton reads annotations as types of its own, so pointers and sizes carry none.
# mypy: allow-untyped-defs

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["size"])
def convolve(
    x,
    weight,
    table,
    out,
    size,
    K: tl.constexpr,
    C_IN: tl.constexpr,
    C_OUT: tl.constexpr,
    ROWS: tl.constexpr,
    TILE_IN: tl.constexpr,
    TILE_OUT: tl.constexpr,
    PRECISION: tl.constexpr,
):
    """Set `out[v]` to the sum over k of `x[table[k, v]] @ weight[k]`, for `size` rows v."""
    rows = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)
    outs = tl.program_id(1) * TILE_OUT + tl.arange(0, TILE_OUT)
    tiles: tl.constexpr = (C_IN + TILE_IN - 1) // TILE_IN
    total = tl.full((ROWS, TILE_OUT), 0, tl.float32)
    for step in range(K * tiles):  # One flat loop, so that loads run ahead across offsets.
        k, ins = step // tiles, step % tiles * TILE_IN + tl.arange(0, TILE_IN)
        sources = tl.load(table + k * size.to(tl.int64) + rows, rows < size, -1).to(tl.int64)
        present = (sources >= 0)[:, None] & (ins < C_IN)[None, :]
        inputs = tl.load(x + sources[:, None] * C_IN + ins[None, :], present, 0.0)
        inside = (ins < C_IN)[:, None] & (outs < C_OUT)[None, :]
        matrix = tl.load(weight + (k * C_IN + ins[:, None]) * C_OUT + outs[None, :], inside, 0.0)
        total = tl.dot(inputs, matrix, total, input_precision=PRECISION)
    wanted = (rows < size)[:, None] & (outs < C_OUT)[None, :]
    tl.store(out + rows[:, None] * C_OUT + outs[None, :], total, wanted)


@triton.jit(do_not_specialize=["size"])
def weight_gradient(
    x,
    grad,
    table,
    out,
    size,
    K: tl.constexpr,
    C_IN: tl.constexpr,
    C_OUT: tl.constexpr,
    ROWS: tl.constexpr,
    TILE_IN: tl.constexpr,
    TILE_OUT: tl.constexpr,
    PRECISION: tl.constexpr,
):
    """Set `out[part, k]` to the sum of `outer(x[table[k, v]], grad[v])` over a part of the v."""
    k, tile, part = tl.program_id(0), tl.program_id(1), tl.program_id(2)
    tiles: tl.constexpr = (C_IN + TILE_IN - 1) // TILE_IN
    ins = tile % tiles * TILE_IN + tl.arange(0, TILE_IN)
    outs = tile // tiles * TILE_OUT + tl.arange(0, TILE_OUT)
    total = tl.full((TILE_IN, TILE_OUT), 0, tl.float32)
    for start in range(part * ROWS, size, tl.num_programs(2) * ROWS):
        rows = (start + tl.arange(0, ROWS)).to(tl.int64)
        sources = tl.load(table + k * size.to(tl.int64) + rows, rows < size, -1).to(tl.int64)
        present = (ins < C_IN)[:, None] & (sources >= 0)[None, :]
        inputs = tl.load(x + ins[:, None] + sources[None, :] * C_IN, present, 0.0)
        present = (sources >= 0)[:, None] & (outs < C_OUT)[None, :]
        grads = tl.load(grad + rows[:, None] * C_OUT + outs[None, :], present, 0.0)
        total = tl.dot(inputs, grads, total, input_precision=PRECISION)
    inside = (ins < C_IN)[:, None] & (outs < C_OUT)[None, :]
    tl.store(out + ((part * K + k) * C_IN + ins[:, None]) * C_OUT + outs[None, :], total, inside)
