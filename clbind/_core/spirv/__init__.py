"""Reads SPIR-V modules: checks them before a driver does, and finds their kernels and constants."""
