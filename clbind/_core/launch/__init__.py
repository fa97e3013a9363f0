"""From a kernel's declaration and a caller's values to one call of the driver."""
