"""Scores on single objects: classification and part segmentation."""
