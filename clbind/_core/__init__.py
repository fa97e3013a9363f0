"""Plain state and functions behind the public classes: memory, programs, transfers and launches."""
