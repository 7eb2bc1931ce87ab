from collections import OrderedDict
from typing import Any

import torch
from mmengine.logging import HistoryBuffer, MessageHub

from msta3d.kernels.transfer import to_host

_MAX_PENDING = 1000  # Per key, for a run that never reads its log.


class DeferringMessageHub(MessageHub):
    """Leaves logged values on the device until they are read, and then copies all at once.

    mmengine's hub makes the host wait for each loss term of each step.
    """

    def __init__(self, name: str, **kwargs: Any) -> None:
        self._pending: dict[str, list[tuple]] = {}
        super().__init__(name, **kwargs)

    def update_scalar(self, key: str, value: Any, count: int = 1, resumed: bool = True) -> None:
        if not torch.is_tensor(value) or value.is_cpu:
            return super().update_scalar(key, value, count, resumed)
        self._pending.setdefault(key, []).append((value.detach(), key, count, resumed))
        if len(self._pending[key]) >= _MAX_PENDING:
            self._fetch()

    @property
    def log_scalars(self) -> OrderedDict:
        self._fetch()
        return self._log_scalars

    def get_scalar(self, key: str) -> HistoryBuffer:
        if key in self._log_scalars and key not in self._pending:  # The timer asks at every step.
            return self._log_scalars[key]
        return super().get_scalar(key)

    def _fetch(self) -> None:
        entries = [entry for entries in self._pending.values() for entry in entries]
        self._pending = {}
        values = to_host([entry[0] for entry in entries])
        for value, (_, key, count, resumed) in zip(values, entries, strict=True):
            super().update_scalar(key, value, count, resumed)


# Each subclass gets a list of its own, but all code asks `MessageHub` for the current hub.
DeferringMessageHub._instance_dict = MessageHub._instance_dict
