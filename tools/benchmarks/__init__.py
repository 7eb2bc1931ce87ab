"""The parts of tools/benchmark.py. A stage yields the `Comparison`s to make on one `Case`."""
