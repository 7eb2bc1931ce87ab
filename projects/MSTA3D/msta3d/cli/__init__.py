"""The `msta3d` command: options, calls into `apis`, and what is printed."""
