import os
import subprocess


def export_slurm_ranks() -> None:
    """Give torch.distributed a Slurm task's rank and peers. mmengine does so only with a GPU."""
    env = os.environ
    env.update(RANK=env["SLURM_PROCID"], WORLD_SIZE=env["SLURM_NTASKS"])
    env.setdefault("MASTER_PORT", "29500")
    if "MASTER_ADDR" not in env:
        command = ["scontrol", "show", "hostname", env["SLURM_NODELIST"]]
        env["MASTER_ADDR"] = subprocess.check_output(command, text=True).split()[0]
