"""A module for each dataset. `msta3d prepare NAME` calls `plan` in the module of that name."""
