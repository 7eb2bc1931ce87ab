from typing import Any

from mmengine.model import BaseModule

from msta3d.structures.errors import InputError


class StrictModule(BaseModule):
    """A module that refuses weights unless they fit it exactly.

    mmengine only logs a missing or misshapen weight, and goes on with a random one.
    """

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        own = {name: tuple(value.shape) for name, value in self.state_dict(prefix=prefix).items()}
        given = {name: tuple(v.shape) for name, v in state_dict.items() if name.startswith(prefix)}
        faults = [f"{name} is missing from it" for name in own if name not in given]
        for name, shape in given.items():
            if name not in own:
                faults.append(f"{name} is not in the model")
            elif shape != own[name]:
                faults.append(f"{name} is {shape} in it and {own[name]} in the model")
        if faults:
            more = f"; and {len(faults) - 5} more" if len(faults) > 5 else ""
            raise InputError(f"the checkpoint does not fit: {'; '.join(faults[:5])}{more}")
        super()._load_from_state_dict(state_dict, prefix, *args)
