"""Registers every module with mmdet3d. This is the one name that `custom_imports` needs."""

import msta3d.compat  # Before mmdet3d, which needs it where mmcv is not compiled.
import msta3d.datasets
import msta3d.datasets.images
import msta3d.datasets.prompts
import msta3d.datasets.shapes
import msta3d.datasets.transforms
import msta3d.engine
import msta3d.evaluation
import msta3d.evaluation.naming
import msta3d.evaluation.prompts
import msta3d.evaluation.shapes
import msta3d.models.backbones
import msta3d.models.catseg
import msta3d.models.msta3d
import msta3d.models.naming
import msta3d.models.point_tasks
import msta3d.models.prompted

msta3d.compat.restore_in1d()
