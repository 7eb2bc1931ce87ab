import math
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import torch
from mmdet3d.structures import Det3DDataSample, PointData
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from msta3d.kernels.voxel_grid import Rules

SPACING = 0.02  # Between the made-up points, in metres.
SIDES = dict(fine=10, coarse=20)  # Of their square superpoints, in points.


class FlopCount:
    """What mmcv's `get_model_complexity_info` works on, in place of a model with parts of ours.

    Like mmcv it counts a multiplication with its addition as one. It counts those of all matrix
    products, and of a sparse convolution only those between voxels that exist. It runs a copy of
    the model, frozen and in float64 on the CPU, where torch runs all of it.
    """

    def __init__(self, model: nn.Module) -> None:
        self.trained = sum(p.numel() for p in model.parameters() if p.requires_grad)
        self.model = deepcopy(model).cpu().double().eval().requires_grad_(False)
        self.parts = Counter[str]()

    def __call__(self, batch: Tensor) -> None:
        """Run on a made-up scene of as many points as `batch`, (1, N, C), whose values are junk."""
        from torch.nn.attention import SDPBackend, sdpa_kernel  # It came with torch 2.3.

        size, width = batch.shape[1:]
        module: Any
        for module in self.model.modules():
            if hasattr(module, "use_xyz") and hasattr(module, "in_channels"):
                width = module.in_channels + 3 * (not module.use_xyz)
                break
        points, sample = _flat_scene(size, width)
        counter, spare, starts = FlopCounterMode(display=False), [0], {}

        def done() -> int:
            return counter.get_total_flops() // 2 - spare[0]

        def before(module: nn.Module, args: tuple) -> None:
            starts[module] = done()

        def after(module: Any, args: tuple, output: Any) -> None:
            if module in names:
                self.parts[names[module]] += done() - starts[module]
            elif len(args) > 1 and isinstance(args[1], Rules) and hasattr(module, "weight"):
                pairs = int((args[1].table >= 0).sum())
                spare[0] += done() - starts[module] - pairs * module.weight[0].numel()

        names = {module: name for name, module in self.model.named_children()}
        for module in self.model.modules():
            module.register_forward_pre_hook(before)
            module.register_forward_hook(after)
        with sdpa_kernel(SDPBackend.MATH), counter:
            self.model(dict(points=[points]), [sample], mode="tensor")
        self.total = done()

    def __str__(self) -> str:
        lines = [f"{name}: {count / 1e9:.3f} GFLOPs" for name, count in self.parts.items() if count]
        scene = f"a flat scene with {100 * SPACING:g} cm between its points"
        return "\n".join([f"On {scene}, and {SIDES['fine'] ** 2} in a superpoint:", *lines])

    def parameters(self) -> Iterator[nn.Parameter]:
        return self.model.parameters()

    def compute_average_flops_cost(self) -> tuple[int, int]:
        """Return the operations, and the number of weights that are trained."""
        return self.total, self.trained

    def _nothing(self, *_: Any) -> None:
        """Stand for what mmcv does to count and print layer by layer."""

    eval = apply = start_flops_count = stop_flops_count = _nothing


def _flat_scene(size: int, width: int) -> tuple[Tensor, Det3DDataSample]:
    """Return `size` points on a square grid, (N, width), and a sample with their superpoints."""
    side, rows = math.ceil(size**0.5), torch.arange(size)
    cells = torch.stack([rows // side, rows % side], 1)
    points = torch.zeros(size, width, dtype=torch.float64)
    # Voxels start at the least point, so that one stays in the corner, and the rest lie mid-voxel.
    points[1:, :2] = (cells[1:] + 0.5) * SPACING
    ids = {k: (cells // step).unique(dim=0, return_inverse=True)[1] for k, step in SIDES.items()}
    sizes = {scale: int(values.max()) + 1 for scale, values in ids.items()}
    return points, Det3DDataSample(
        superpoints=PointData(**ids), metainfo=dict(num_superpoints=sizes)
    )
