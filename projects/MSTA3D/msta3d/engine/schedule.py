import warnings
from copy import deepcopy
from typing import Any


class Schedule:
    """A runner's schedulers as the config built them, before a checkpoint replaces their state.

    A checkpoint holds the step at which its schedule ends. A run that resumed with more epochs
    would keep that end, and spend the new epochs at a rate of 0.
    """

    def __init__(self, schedulers: list[Any]) -> None:
        self.schedulers = schedulers
        self.states = [deepcopy(scheduler.state_dict()) for scheduler in schedulers]
        self.groups = [list(map(dict, s.optimizer.param_groups)) for s in schedulers]

    def changed(self) -> bool:
        """Tell whether the schedulers now end elsewhere than the config says."""
        return [s.end for s in self.schedulers] != [state["end"] for state in self.states]

    def replay(self, epochs: int, steps: int) -> None:
        """Bring the config's schedule to where it is after so many epochs and steps."""
        for scheduler, state, groups in zip(self.schedulers, self.states, self.groups, strict=True):
            scheduler.load_state_dict(state)
            keys = {scheduler.param_name, f"initial_{scheduler.param_name}", "betas"}
            for group, first in zip(scheduler.optimizer.param_groups, groups, strict=True):
                group.update({key: first[key] for key in keys & first.keys()})
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # That the optimiser has not stepped yet.
            for scheduler in self.schedulers:
                for _ in range(epochs if scheduler.by_epoch else steps):
                    scheduler.step()
