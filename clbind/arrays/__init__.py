"""Typed device arrays, and what builds on them. This needs NumPy, and the core never imports it."""
