"""How the lender of an array's memory learns what becomes of it."""

from .layouts import Layout


class Watcher:
    """Its methods run on the thread that uses the array, and by default do nothing."""

    def before_assignment(self) -> None:
        """The caller is about to fill or assign elements. No lock is held."""

    def note_write(self, layout: Layout) -> None:
        """A command that may write these elements has been enqueued."""

    def before_export(self) -> None:
        """The caller is about to get the buffer, whose commands go unseen. No lock is held."""
