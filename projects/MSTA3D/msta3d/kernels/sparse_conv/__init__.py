"""Sparse convolution over several back ends, with one weight layout: (offsets, in, out)."""
