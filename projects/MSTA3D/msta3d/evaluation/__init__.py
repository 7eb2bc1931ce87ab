"""Metrics: plain functions, each under a thin class in mmdet3d's `METRICS` registry."""
