"""The library, errors, constants, ownership, queries and host memory."""
