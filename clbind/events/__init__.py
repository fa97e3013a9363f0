"""Completion, callbacks and waiting, on the state behind queues and events."""
