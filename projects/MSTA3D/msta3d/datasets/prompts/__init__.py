"""Scans with prompts: names, sentences, annotations and rescans."""

from msta3d.datasets.prompts.prompt_dataset import PromptDataset

__all__ = ["PromptDataset"]
