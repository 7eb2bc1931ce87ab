"""mmdet3d's indoor datasets and pipeline, with superpoints."""
