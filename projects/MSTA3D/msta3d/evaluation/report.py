from collections.abc import Iterable, Sequence

import numpy as np
from mmengine.logging import print_log

from msta3d.fileio.tables import table_text


def mean_of_defined(values: np.ndarray) -> np.ndarray:
    """Average (R, C) values over the rows, skipping NaN. A column without a number gives NaN."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, 0) / (~np.isnan(values)).sum(0)


def log_table(
    title: str, undefined: dict[str, str], rows: Iterable[tuple[str, np.ndarray]]
) -> None:
    """Log named rows of values.

    Args:
        title: The line above the table.
        undefined: For each column, in order, its name and what to show in place of NaN.
        rows: A name and one value per column.
    """
    cells = [["class", *undefined]]
    for name, values in rows:
        shown = zip(values, undefined.values(), strict=True)
        cells.append([name, *(gap if np.isnan(value) else f"{value:.4f}" for value, gap in shown)])
    print_log(f"{title}\n{table_text(cells)}", logger="current")


def report_classes(
    title: str, undefined: dict[str, str], classes: Sequence[str], values: np.ndarray
) -> dict[str, float]:
    """Log (K, C) values as `log_table` does, and return each column's mean as `m` + its name."""
    means = mean_of_defined(values)
    log_table(title, undefined, [*zip(classes, values, strict=True), ("mean", means)])
    return {f"m{column}": float(mean) for column, mean in zip(undefined, means, strict=True)}
