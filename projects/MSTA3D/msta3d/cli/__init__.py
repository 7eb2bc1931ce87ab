"""The `msta3d` command: arguments in, one `apis` call, exit code out."""
