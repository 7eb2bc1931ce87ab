"""The subcommands of tools/measure.py. Each is the `main` of a module, which takes its options."""
