"""Registers SPFormer, its pipeline and its metric, so that `mim train` and `mim test` run it."""

from typing import Any

from mmdet3d.registry import METRICS, MODELS, TRANSFORMS
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel

from baselines import pipeline
from baselines.evaluation import mask_ap
from baselines.spformer import SPFormer


@TRANSFORMS.register_module()
class LoadSPFormerScene:
    """The whole pipeline, as one step."""

    def __init__(self, training: bool) -> None:
        self.load = pipeline.training_scene if training else pipeline.test_scene

    def __call__(self, info: dict) -> dict:
        return self.load(info)


@MODELS.register_module()
class SPFormerModel(BaseModel):
    def __init__(self, backend: str) -> None:
        super().__init__()
        self.model = SPFormer(backend)

    def forward(self, mode: str, **batch: list) -> Any:
        scenes = [dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True)]
        if mode == "loss":
            return dict(loss=self.model.loss(scenes))
        return [dict(self.model.predict(scene), truth=scene["truth"]) for scene in scenes]


@METRICS.register_module()
class DenseMaskAP(BaseMetric):
    default_prefix = ""

    def process(self, data_batch: Any, data_samples: list[dict]) -> None:
        self.results += [{key: value.cpu() for key, value in s.items()} for s in data_samples]

    def compute_metrics(self, results: list[dict]) -> dict[str, float]:
        return mask_ap(results)
