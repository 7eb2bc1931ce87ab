"""The sparse U-Net, in spconv's layers or in torch's gather, matrix product and scatter."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product
from typing import Any

import torch
from torch import Tensor, nn

Pairs = list[tuple[Tensor, Tensor] | None]  # Input and output rows per offset; None for all.


def cell_keys(coords: Tensor) -> Tensor:
    """Pack scene, x, y and z, (V, 4), into one sortable number each."""
    scene, x, y, z = coords.long().T
    return (scene << 48) + (x << 32) + (y << 16) + z


def unique_cells(coords: Tensor) -> tuple[Tensor, Tensor]:
    """Return the distinct rows of (N, 4) in ascending order, and each row's number."""
    keys, inverse = cell_keys(coords).unique(return_inverse=True)
    return torch.stack([keys >> shift & 0xFFFF for shift in (48, 32, 16, 0)], 1), inverse


def scatter_mean(rows: Tensor, index: Tensor) -> Tensor:
    """Average `rows` (N, C) by `index` (N,), which has no gaps."""
    counts = index.bincount()
    return rows.new_zeros(len(counts), rows.shape[1]).index_add_(0, index, rows) / counts[:, None]


@dataclass
class TorchSparseTensor:
    """The part of spconv's `SparseConvTensor` that the U-Net needs. `indices` are sorted."""

    features: Tensor
    indices: Tensor
    pairs: dict = field(default_factory=dict)

    def replace_feature(self, features: Tensor) -> "TorchSparseTensor":
        return replace(self, features=features)


class _GatherMultiplyScatter(torch.autograd.Function):
    """spconv's native algorithm. Like it, this keeps no gathered rows for the backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, pairs: Pairs, size: int) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.pairs = pairs
        out = x @ weight[13] if len(pairs) == 27 else x.new_zeros(size, weight.shape[2])
        for matrix, pair in zip(weight, pairs, strict=True):
            if pair:
                out.index_add_(0, pair[1], x.index_select(0, pair[0]) @ matrix)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple:
        (x, weight), pairs = ctx.saved_tensors, ctx.pairs
        grad_x = grad @ weight[13].T if len(pairs) == 27 else torch.zeros_like(x)
        grad_weight = torch.empty_like(weight)
        for k, pair in enumerate(pairs):
            if pair:
                rows = grad.index_select(0, pair[1])
                grad_x.index_add_(0, pair[0], rows @ weight[k].T)
                grad_weight[k] = x.index_select(0, pair[0]).T @ rows
            else:
                grad_weight[k] = x.T @ grad
        return grad_x, grad_weight, None, None


def _neighbour_pairs(coords: Tensor) -> Pairs:
    """Search for 13 of the offsets. The others mirror them."""
    keys, half = cell_keys(coords), []
    for step in cell_keys(torch.tensor(list(product([0], *[(-1, 0, 1)] * 3))[:13])).tolist():
        found = torch.searchsorted(keys, keys + step)
        targets = (keys[found] == keys + step).nonzero()[:, 0]
        half.append((found[targets], targets))
    return [*half, None, *(pair[::-1] for pair in reversed(half))]


def _child_pairs(coords: Tensor) -> tuple[Tensor, Pairs]:
    parents, parent = unique_cells(coords // coords.new_tensor([1, 2, 2, 2]))
    offsets = (coords[:, 1:] % 2 * coords.new_tensor([4, 2, 1])).sum(1)
    children = ((offsets == k).nonzero()[:, 0] for k in range(8))
    return parents, [(rows, parent[rows]) for rows in children]


class TorchConv(nn.Module):
    """A "sub" (3x3x3), "down" or "up" (2x2x2) convolution. Those of a level share their pairs."""

    def __init__(self, kind: str, level: int, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.kind, self.level = kind, level
        weight = torch.empty(27 if kind == "sub" else 8, in_channels, out_channels)
        bound = (len(weight) * in_channels) ** -0.5
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))

    def forward(self, x: TorchSparseTensor) -> TorchSparseTensor:
        if self.kind == "sub":
            if self.level not in x.pairs:
                x.pairs[self.level] = _neighbour_pairs(x.indices)
            indices, pairs = x.indices, x.pairs[self.level]
        elif self.kind == "down":
            indices, pairs = _child_pairs(x.indices)
            x.pairs["up", self.level] = x.indices, [pair[::-1] for pair in pairs]
        else:
            indices, pairs = x.pairs["up", self.level]
        dtype = (x.features[:0] @ self.weight[0]).dtype  # Narrower under autocast.
        factors = x.features.to(dtype), self.weight.to(dtype)
        features = _GatherMultiplyScatter.apply(*factors, pairs, len(indices))
        return TorchSparseTensor(features, indices, x.pairs)


class SpconvConv(nn.Module):
    """The same in spconv, whose CPU build gives wrong sums on more than one thread."""

    def __init__(self, kind: str, level: int, in_channels: int, out_channels: int) -> None:
        import spconv.pytorch as spconv

        super().__init__()
        layer, shape = dict(
            sub=(spconv.SubMConv3d, dict(kernel_size=3, indice_key=f"sub{level}")),
            down=(spconv.SparseConv3d, dict(kernel_size=2, indice_key=f"down{level}", stride=2)),
            up=(spconv.SparseInverseConv3d, dict(kernel_size=2, indice_key=f"down{level}")),
        )[kind]
        self.conv = layer(in_channels, out_channels, bias=False, **shape)

    def forward(self, x: Any) -> Any:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        x = self.conv(x)
        torch.set_num_threads(threads)
        return x


class _NormReLU(nn.BatchNorm1d):
    def __init__(self, channels: int) -> None:
        super().__init__(channels, eps=1e-4)

    def forward(self, x: Any) -> Any:
        return x.replace_feature(super().forward(x.features).relu_())


class _Block(nn.Module):
    def __init__(self, conv: type, level: int, first: int, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            _NormReLU(first),
            conv("sub", level, first, width),
            _NormReLU(width),
            conv("sub", level, width, width),
        )
        self.skip = nn.Identity() if first == width else nn.Linear(first, width, bias=False)

    def forward(self, x: Any) -> Any:
        return x.replace_feature(self.branch(x).features + self.skip(x.features))


class UNet(nn.Module):
    """SSTNet's residual U-Net, with voxelisation. `backend` is "spconv" or "torch"."""

    def __init__(self, backend: str, channels: Sequence[int] = (32, 64, 96, 128, 160)) -> None:
        super().__init__()
        self.backend, conv = backend, dict(spconv=SpconvConv, torch=TorchConv)[backend]

        def stage(level: int, first: int, width: int) -> nn.Module:
            return nn.Sequential(*(_Block(conv, level, c, width) for c in (first, width)))

        def step(kind: str, level: int, first: int, width: int) -> nn.Module:
            return nn.Sequential(_NormReLU(first), conv(kind, level, first, width))

        steps = list(enumerate(pairwise(channels)))
        self.stem = conv("sub", 0, 6, channels[0])
        self.encoder = nn.ModuleList(stage(i, c, c) for i, c in enumerate(channels))
        self.down = nn.ModuleList(step("down", i, a, b) for i, (a, b) in steps)
        self.up = nn.ModuleList(step("up", i, b, a) for i, (a, b) in steps)
        self.decoder = nn.ModuleList(stage(i, 2 * a, a) for i, (a, _) in steps)
        self.out = _NormReLU(channels[0])

    def copy_weights(self, ours: nn.Module) -> None:
        """Take the weights of a `SparseResUNet`, which holds them in the same order."""
        pairs = zip(self.state_dict().values(), ours.state_dict().values(), strict=True)
        for target, source in pairs:
            target.copy_(source.permute(2, 0, 1).view(target.shape) if target.ndim == 5 else source)

    def forward(self, points: list[Tensor], grid_xyz: list[Tensor]) -> Tensor:
        """Return each point's features, (N, C), from scenes of xyz and rgb, with 2 cm voxels."""
        cells = [(xyz * 50 - (xyz * 50).amin(0)).long() for xyz in grid_xyz]
        coords = torch.cat([nn.functional.pad(c, (1, 0), value=b) for b, c in enumerate(cells)])
        coords, voxel = unique_cells(coords)
        feats = scatter_mean(torch.cat(points).roll(3, 1), voxel)
        if self.backend == "spconv":
            from spconv.pytorch import SparseConvTensor

            shape = (coords[:, 1:].amax(0) // 16 + 1) * 16  # So that no voxel loses its parent.
            x = SparseConvTensor(feats, coords.int(), shape.tolist(), len(points))
        else:
            x = TorchSparseTensor(feats, coords)
        return self.out(self._level(0, self.stem(x))).features.index_select(0, voxel)

    def _level(self, level: int, x: Any) -> Any:
        x = self.encoder[level](x)
        if level == len(self.down):
            return x
        below = self.up[level](self._level(level + 1, self.down[level](x)))
        return self.decoder[level](x.replace_feature(torch.cat([x.features, below.features], 1)))
