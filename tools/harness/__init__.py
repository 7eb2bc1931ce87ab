"""What tools/benchmark.py and tools/measure.py share."""
