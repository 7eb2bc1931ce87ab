from collections.abc import Callable

from mmengine.device import utils as mmengine_device
from mmengine.runner import Runner

from msta3d.compat import start_cpu_process_group
from msta3d.engine.slurm import export_slurm_ranks
from msta3d.kernels.devices import default_device, usable_device
from msta3d.structures.errors import InputError

DEVICES = ("cpu", "cuda", "mps")


def set_up_device(setup_env: Callable, runner: Runner, env_cfg: dict) -> None:
    """Run a runner's `setup_env` for `env_cfg.device`, or else for the commands' default device."""
    if (asked := env_cfg.get("device")) not in (None, *DEVICES):
        raise InputError(
            f"env_cfg.device is {asked!r}, and not one of {', '.join(DEVICES)}; "
            "choose among cards with CUDA_VISIBLE_DEVICES"
        )
    if asked == "mps" and runner.distributed:
        raise InputError("several ranks cannot share mps; leave out env_cfg.device or --launcher")
    # mmengine has no setting for this. It chooses on import, and takes MPS wherever that exists.
    if asked or mmengine_device.DEVICE in DEVICES:
        mmengine_device.DEVICE = asked or default_device()
    if runner.launcher in ("pytorch", "slurm") and mmengine_device.DEVICE == "cpu":
        if runner.launcher == "slurm":
            export_slurm_ranks()
        start_cpu_process_group()
    setup_env(runner, env_cfg)
    usable_device(mmengine_device.DEVICE)  # Only now has each rank its own card.
