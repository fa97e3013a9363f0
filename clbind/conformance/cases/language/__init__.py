"""OpenCL C: its operators, conversions and built-in functions, against the specification's text."""
