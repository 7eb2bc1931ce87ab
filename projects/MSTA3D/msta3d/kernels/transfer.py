"""Copies between host and device. Each copy to the host waits until the device is idle."""

from collections.abc import Sequence

import torch
from torch import Tensor


def to_host(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Return tensors of one device in float32 on the host, without gradient, for a single wait."""
    tensors = [tensor.detach().float() for tensor in tensors]
    if all(tensor.is_cpu for tensor in tensors):
        return tensors
    flat = torch.cat([tensor.flatten() for tensor in tensors]).cpu()
    parts = flat.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Send a host tensor without waiting; but on MPS, whose late copy may read freed memory."""
    return tensor.to(device, non_blocking=device.type != "mps")
