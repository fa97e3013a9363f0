"""The one way to wait and the one way to await. The driver's own waits would ignore Ctrl-C and timeouts."""

from math import inf
from time import perf_counter

from .._native import constants as c
from . import keepalive, scheduler
from .loops import running_loop
from .watcher import Action, Source

_LOOP_SPIN = 50e-6  # as long as the hand-over between threads that it may save
# A sleeper looks for itself this often, in case the scheduler is held up. Windows cannot interrupt a lock.
_LONGEST_SLEEP = 0.05
_FINALISER_PATIENCE = 10.0

# Commands pass through these threads, so a finaliser that waits on one may be in its own way.
vital_threads = [scheduler.thread]


class Progress:
    """Work that ends with a status: a command, or a job of a background thread."""

    final = c.QUEUED  # the status, once it is known to be complete or failed
    queue: Source | None = None

    def poll(self, until: float = 0.0) -> int:
        """The status, polled for an end `until` a `perf_counter` time."""
        return self.final

    def start(self) -> float:
        """Make sure that it gets to run. Returns the seconds of polling that are worth their cost."""
        return 0.0

    def watch(self, action: Action) -> None:
        """Call `action` at least once, in any thread, when it has ended."""
        raise NotImplementedError

    def unwatch(self, action: Action) -> None:
        raise NotImplementedError


def deadline_after(timeout: float | None) -> float:
    """The `perf_counter` time at which a wait gives up."""
    if timeout is None:
        return inf
    if not timeout >= 0:
        raise ValueError(f"timeout must be None or at least 0 seconds, not {timeout}")
    return perf_counter() + timeout


def wait_status(work: Progress, deadline: float = inf, spin: float = 0.0) -> int:
    """Block until the work has ended, and return its status. `spin` adds seconds of polling."""
    if (status := work.poll()) > 0 and (worth := work.start()):
        status = work.poll(min(perf_counter() + worth + spin, deadline))
    if status > 0:
        status = _sleep_through(work, deadline)
    if keepalive.pending:
        keepalive.sweep(work.queue)
    return status


def _sleep_through(work: Progress, deadline: float) -> int:
    if any(thread.is_current() for thread in vital_threads):
        deadline = min(deadline, perf_counter() + _FINALISER_PATIENCE)
    sleeper, turns = scheduler.Sleeper(), scheduler.is_mine()
    try:
        work.watch(sleeper.wake)
        while (status := work.poll()) > 0:
            if (left := deadline - perf_counter()) <= 0:
                raise TimeoutError("the OpenCL work did not end in time")
            sleeper.sleep(min(left, _LONGEST_SLEEP, min(scheduler.turn(), 1e-3) if turns else inf))
        return status
    finally:
        if not sleeper.woken:
            work.unwatch(sleeper.wake)


async def await_status(work: Progress) -> int:
    """Await the end of the work, and return its status."""
    if (loop := running_loop()) is None:
        raise RuntimeError("awaiting OpenCL work needs a running asyncio or trio loop")
    worth = work.start() if work.final > 0 else 0.0
    await loop.checkpoint()  # Other tasks get their turn while the command runs.
    if (status := work.poll()) > 0 and worth and loop.polling_until < (now := perf_counter()):
        # Polling between the loop's tasks saves waking two threads.
        loop.polling_until = now + worth
        status = work.poll(now + _LOOP_SPIN)
        while status > 0 and perf_counter() < now + worth:
            await loop.checkpoint()
            status = work.poll()
        loop.polling_until = 0.0
    if status > 0:
        done, outcome = loop.new_event(), []

        def wake(status: int) -> None:
            outcome.append(status)
            loop.call_soon(done.set)

        try:
            work.watch(wake)
            await done.wait()
        finally:
            if not outcome:
                work.unwatch(wake)
        status = outcome[0]
    if keepalive.pending:
        keepalive.sweep(work.queue)
    return status
