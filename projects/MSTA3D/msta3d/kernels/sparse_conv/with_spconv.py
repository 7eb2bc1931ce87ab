from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import torch
from spconv.pytorch import SparseConvTensor, SubMConv3d
from torch import Tensor

from msta3d.kernels.sparse_conv import plain
from msta3d.kernels.voxel_grid import Rules, unpack_keys


@cache
def _layer(in_channels: int, out_channels: int) -> SubMConv3d:
    """Return a layer without weights of its own, so spconv never touches a checkpoint."""
    with torch.device("meta"):
        return SubMConv3d(in_channels, out_channels, 3, padding=1, bias=False, indice_key="level")


@contextmanager
def _one_thread() -> Iterator[None]:
    """spconv 2.3.8's CPU build gives wrong sums, without an error, on several threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def convolve(x: Tensor, weight: Tensor, rules: Rules) -> Tensor:
    """Convolve with spconv.

    It runs the 3x3x3 convolutions. The strided ones, a small share of the work, stay in plain
    torch: spconv would number the coarse voxels its own way, and always drops border voxels.
    """
    if rules.keys is None or not len(x):
        return plain.convolve(x, weight, rules)
    # spconv follows autocast only in training; in inference it would mix float16 and float32.
    dtype = torch.float16 if x.is_cuda and torch.is_autocast_enabled() else weight.dtype
    x, weight = x.to(dtype), weight.to(dtype)
    if "spconv" not in rules.cache:
        coords = unpack_keys(rules.keys).int()
        scenes, *shape = rules.shape
        rules.cache["spconv"] = SparseConvTensor(x, coords, shape, scenes)
    _, in_channels, out_channels = weight.shape
    kernel = weight.permute(2, 0, 1).reshape(out_channels, 3, 3, 3, in_channels).contiguous()
    with nullcontext() if x.is_cuda else _one_thread():
        out = torch.func.functional_call(
            _layer(in_channels, out_channels).train(torch.is_grad_enabled()),
            {"weight": kernel},
            rules.cache["spconv"].replace_feature(x),
        )
    rules.cache["spconv"] = out  # It carries spconv's own neighbour table.
    return out.features
