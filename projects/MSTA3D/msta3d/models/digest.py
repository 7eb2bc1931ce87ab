import hashlib
from collections.abc import Iterable

from torch import Tensor


def digest(tensors: Iterable[Tensor]) -> bytes:
    """Return a hash of the tensors' values, for the key of a cache."""
    total = hashlib.sha256()
    for tensor in tensors:
        total.update(tensor.detach().cpu().flatten().numpy().data)
    return total.digest()
