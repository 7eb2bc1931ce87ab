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
        class_ids = np.asarray(self.dataset_meta["seg_valid_class_ids"])
        for sample in data_samples:
            if "file_rows" in (sample.get("eval_ann_info") or {}):
                raise InputError(
                    f"{samples.scene_name(sample)}: for a submission, the test pipeline must keep "
                    "every point in its order"
                )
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
        log_folder = Path(logger.log_file or "").parent.absolute()
        wanted = log_folder / self.path
        logger.info(f"Writing the masks of {len(results)} scenes")
        try:
            path, cause = write_submission(wanted, results), "another file is in the way"
        except OSError as error:
            path, cause = write_submission(log_folder / wanted.name, results), str(error)
        if path != wanted:
            logger.warning(f"The submission is {path}, not {wanted}: {cause}")
        if empty := sum(not scene.num_masks for scene in results):
            logger.warning(
                f"{empty} of the {len(results)} scenes in the submission have no mask. Is the "
                "model barely trained, or model.post_processor.score_thr too high?"
            )
        logger.info(f"Submission: {path} ({decimal(path.stat().st_size)})")
        return {}
