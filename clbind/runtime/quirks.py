"""How each driver departs from the specification. The code that works around a quirk names it."""

from typing import NamedTuple


class Quirks(NamedTuple):
    # Oclgrind 21.10 has no locks, and runs commands inside clFlush, which spins on an unset user event.
    runs_in_caller: bool = False
    # NVIDIA 580 calls back about 20 ms late, and spins a core until then.
    late_callbacks: bool = False
    # NVIDIA 580 waits for every running kernel before it frees memory.
    release_blocks: bool = False
    # NVIDIA 580 holds back and fails the commands behind a gated one, on an out-of-order queue too.
    gates_in_order: bool = False
    # PoCL 3.1 and 7.1 wake from a blocking call about 5 us later than polling does. Elsewhere a
    # blocking transfer is the faster one.
    slow_blocking_calls: bool = False
    # PoCL 3.1 crashes on filling an image that lies in a buffer.
    cannot_fill_buffer_images: bool = False
    # Intel's CPU runtime 2026 crashes when a command on an out-of-order queue fails.
    cannot_fail_out_of_order: bool = False


def quirks_of(platform_name: str, platform_version: str) -> Quirks:
    """The quirks of a platform's driver."""
    if platform_name == "Portable Computing Language":
        return Quirks(slow_blocking_calls=True, cannot_fill_buffer_images="PoCL 3." in platform_version)
    return {
        "Oclgrind": Quirks(runs_in_caller=True),
        "NVIDIA CUDA": Quirks(late_callbacks=True, release_blocks=True, gates_in_order=True),
        "Intel(R) OpenCL": Quirks(cannot_fail_out_of_order=True),
    }.get(platform_name, Quirks())
