"""The scores of UNINEXT's ten tasks on scans."""

from msta3d.evaluation.prompts.prompt_metric import PromptMetric

__all__ = ["PromptMetric"]
