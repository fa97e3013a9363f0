"""Helpers around the core: pack, tracing, tuning and the command line."""
