"""The state of contexts, queues and events, and all that orders, watches and waits for commands."""
