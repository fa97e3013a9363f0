"""The Python array API standard, 2024.12, on any OpenCL device. A `device` is a queue."""
