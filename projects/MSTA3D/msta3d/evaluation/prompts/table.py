from rich import box

from msta3d.fileio.tables import table_text

TASKS = ("detection", "segmentation", "REC", "RES", "MOT", "MOTS", "VIS", "R-VOS", "SOT", "VOS")


def task_table(runs: dict[str, dict[str, float]]) -> str:
    """Lay out what `PromptMetric` returned for some runs, with the first one's baselines."""
    first = next(iter(runs.values()))
    rows = [["task", "measure", "count", *runs, "baselines"]]
    keys = [key.removesuffix("/count") for key in first if key.endswith("/count")]
    for key in sorted(keys, key=lambda key: (TASKS.index(key.partition("/")[0]), key.lower())):
        task, _, measure = key.partition("/")
        form = ".0f" if measure == "id switches" else ".3f"
        values = [format(run[key], form) if key in run else "" for run in runs.values()]
        baselines = [
            f"{name.removeprefix(f'{key}/')} {value:{form}}"
            for name, value in first.items()
            if name.startswith(f"{key}/") and name != f"{key}/count"
        ]
        rows.append([task, measure, f"{first[f'{key}/count']:.0f}", *values, ", ".join(baselines)])
    return table_text(rows, box.MARKDOWN)
