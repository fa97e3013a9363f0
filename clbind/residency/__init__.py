"""Arrays larger than the device, kept within budgets for the device, the host and files."""
