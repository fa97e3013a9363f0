"""How each driver departs from the specification. The code that works around a quirk names it."""

from typing import NamedTuple


class Quirks(NamedTuple):
    # Oclgrind 21.10 has no locks, and runs commands inside clFlush, which spins on an unset user event.
    runs_in_caller: bool = False
    # Oclgrind 21.10 takes the data of a new image to have no gaps.
    ignores_image_pitches: bool = False
    # NVIDIA 580 calls back about 20 ms late, and spins a core until then.
    late_callbacks: bool = False
    # NVIDIA 580 waits for every running kernel before it frees memory.
    release_blocks: bool = False
    # NVIDIA 580 holds back and fails the commands behind a gated one, on an out-of-order queue too.
    gates_in_order: bool = False
    # NVIDIA 580 allocates a buffer at its first use, and only then reports that there is no room.
    allocates_lazily: bool = False
    # PoCL 3.1 and 7.1 wake from a blocking call about 5 us later than polling does. Elsewhere a
    # blocking transfer is the faster one.
    slow_blocking_calls: bool = False
    # PoCL 3.1 crashes on filling or copying an image that lies in a buffer.
    broken_buffer_images: bool = False
    # PoCL 3.1 crashes on a sub-buffer in a rectangle copy, or in a copy to or from an image.
    broken_sub_buffer_copies: bool = False
    # PoCL 3.1 touches a failed command's event a moment after the command ahead of it is complete.
    touches_failed_events: bool = False
    # Intel's CPU runtime 2026 crashes when a command on an out-of-order queue fails.
    cannot_fail_out_of_order: bool = False


def quirks_of(platform_name: str, platform_version: str) -> Quirks:
    """The quirks of a platform's driver."""
    if platform_name == "Portable Computing Language":
        old = "PoCL 3." in platform_version
        return Quirks(
            slow_blocking_calls=True,
            broken_buffer_images=old,
            broken_sub_buffer_copies=old,
            touches_failed_events=old,
        )
    return {
        "Oclgrind": Quirks(runs_in_caller=True, ignores_image_pitches=True),
        "NVIDIA CUDA": Quirks(
            late_callbacks=True, release_blocks=True, gates_in_order=True, allocates_lazily=True
        ),
        "Intel(R) OpenCL": Quirks(cannot_fail_out_of_order=True),
    }.get(platform_name, Quirks())
