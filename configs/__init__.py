"""The shipped configs, installed as `msta3d.configs`."""
