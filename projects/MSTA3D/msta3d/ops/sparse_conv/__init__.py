"""Sparse convolution over three back ends, with one weight layout: (offsets, in, out)."""
