"""A descriptor that tells another event loop of waiting callbacks."""

import threading
from collections.abc import Sized
from typing import Any


class Pipe:
    """It is readable while `waiting` is not empty. Its sockets are made on first need."""

    def __init__(self, waiting: Sized) -> None:
        self._waiting = waiting
        self._lock = threading.RLock()  # guards the one byte in the pipe
        self._ends: Any = None

    def fileno(self) -> int:
        import socket

        with self._lock:
            if not self._ends:
                ends = socket.socketpair()
                ends[0].setblocking(False)
                self._peek, self._ends = socket.MSG_PEEK, ends
        self.update()
        return int(self._ends[0].fileno())

    def update(self) -> None:
        """Put the byte in or take it out. It asks the socket, so a Ctrl-C leaves nothing to go stale."""
        if self._ends:
            with self._lock:
                try:
                    readable = self._ends[0].recv(1, self._peek)
                except BlockingIOError:
                    readable = b""
                if len(self._waiting) and not readable:
                    self._ends[1].send(b"!")
                elif readable and not len(self._waiting):
                    self._ends[0].recv(1)
