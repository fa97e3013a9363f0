"""Picks the fastest of several kernels for one job, on the device at hand."""
