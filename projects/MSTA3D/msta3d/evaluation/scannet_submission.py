import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet3d.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import MMLogger
from rich.filesize import decimal

from msta3d.evaluation import samples
from msta3d.fileio.submission import SubmittedScene, write_submission
from msta3d.structures.errors import InputError


@METRICS.register_module()
class ScanNetSubmission(BaseMetric):
    """Writes the archive for the ScanNet or ScanNet200 benchmark. Needs no labels, scores nothing.

    Args:
        path: The zip file. A relative path starts at the run's log folder, `WORK_DIR/TIMESTAMP`,
            or at the current folder if there is no log file.
        **kwargs: `collect_device` and `collect_dir`, as for every metric.
    """

    default_prefix = ""  # None would log a warning.

    def __init__(self, path: str | os.PathLike | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.path = Path(path or "submission.zip").expanduser()
        if self.path.suffix.lower() != ".zip":
            raise InputError(f"{path}: the submission's path must end in .zip")

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        """Keep each scene's masks compressed, with the dataset's raw class ids."""
        class_ids = np.asarray(self.dataset_meta["class_ids"])
        for sample in data_samples:
            scene = SubmittedScene.pack(
                samples.scene_name(sample),
                samples.predicted_masks(sample),
                class_ids[samples.predicted_labels(sample, len(class_ids)).numpy()],
                samples.predicted_scores(sample).numpy(),
            )
            self.results.append(scene)

    def compute_metrics(self, results: list[SubmittedScene]) -> dict[str, float]:
        """Write the archive, and log its path and size."""
        logger = MMLogger.get_current_instance()
        path = (Path(logger.log_file or "").parent / self.path).absolute()
        logger.info(f"Writing the masks of {len(results)} scenes")
        write_submission(path, results)
        logger.info(f"Submission: {path} ({decimal(path.stat().st_size)})")
        return {}
