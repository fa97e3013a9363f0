"""How each driver departs from the specification. The code that works around a quirk names it."""

from typing import NamedTuple


class Quirks(NamedTuple):
    # On NVIDIA and PoCL an ended event holds no memory object. On Intel's runtime it may.
    light_events: bool = False

    # Oclgrind 21.10
    runs_in_caller: bool = False  # It has no locks, and runs commands in clFlush, spinning on user events.
    lacks_intrinsics: bool = False  # It cannot run all that its optimiser emits, such as llvm.abs.
    ignores_image_pitches: bool = False  # It takes the data of a new image to have no gaps.

    # NVIDIA 580
    late_callbacks: bool = False  # It calls back about 20 ms late, and spins a core until then.
    blocks_when_crowded: bool = False  # With too much enqueued, an enqueue waits for the running kernel.
    release_blocks: bool = False  # A release waits for every running kernel, and other calls wait for it.
    spins_after_shared_waits: bool = False  # Once threads have waited on one queue, it spins during kernels.
    allocates_lazily: bool = False  # It reports that a buffer does not fit only at the first use.
    ignores_used_slice_pitch: bool = False  # It does so for an image with MEM_USE_HOST_PTR.
    misplaces_layers: bool = False  # It does so in a copy of several rows to the layers of a 1D array.
    info_needs_parameters: bool = False  # With argument info, a kernel with no parameters fails to build.
    understates_group_size: bool = False  # It runs groups that are larger than a kernel's work_group_size.
    sticks_to_svm: bool = False  # Once a kernel's parameter has had shared memory, it refuses every buffer.
    svm_calls_collide: bool = False  # It refuses shared memory while another thread allocates or frees some.
    unmaps_svm_once: bool = False  # One unmap ends all the mappings of an address in shared memory.

    # PoCL 3.1 to 7.1
    drops_arguments: bool = False  # A launch does not retain its samplers, or images that lie in buffers.
    drops_sub_devices: bool = False  # A queue does not retain its sub-device, and reads it when freed.
    slow_blocking_calls: bool = False  # Polling is 5 us sooner. Elsewhere a blocking transfer is faster.
    forgets_barriers: bool = False  # Out of order, a barrier with a wait list lifts the one before it.
    misjudges_overlap: bool = False  # It sees an overlap between some rectangles that have none.
    misses_sampler_typedefs: bool = False  # It takes such a parameter for plain data, and crashes.
    trusts_alignment: bool = False  # Kernels crash on MEM_USE_HOST_PTR memory that is not aligned for a cast.
    compiles_at_launch: bool = False  # If that fails, only the launch's own event tells.

    # PoCL 3.1 and 5.0
    aborts_without_linker: bool = False  # Debian's build does so at a kernel's first launch.
    links_by_position: bool = False  # It aborts unless a link's devices are the first ones of each input.
    broken_buffer_images: bool = False  # It crashes on filling or copying an image that lies in a buffer.
    broken_sub_buffer_copies: bool = False  # It crashes on a sub-buffer in a rectangle or image copy.

    # rusticl of Mesa 25
    queries_block: bool = False  # A command's event is locked while it runs, on a CPU to its very end.

    # Intel's CPU runtime 2026
    finishes_at_exit: bool = False  # Its exit handler waits for every command.
    hangs_on_freeing_queues: bool = False  # It does so if one is out of order and its kernel has just ended.
    needs_opencl_language: bool = False  # It crashes on SPIR-V that names another source language, as SYCL.
    wraps_pipe_sizes: bool = False  # It counts a pipe's bytes in 32 bits, and allocates what is left over.
    markers_pass_barriers: bool = False  # Out of order, one with a wait list does not wait for a barrier.


_heeded = True


def turn_off_workarounds() -> None:
    """Take every driver at its word from now on, so that the conformance suite sees its defects."""
    global _heeded
    _heeded = False


def quirks_of(platform_name: str, platform_version: str) -> Quirks:
    """The quirks of a platform's driver."""
    if not _heeded:
        return Quirks()
    match platform_name:
        case "Oclgrind":
            return Quirks(runs_in_caller=True, lacks_intrinsics=True, ignores_image_pitches=True)
        case "NVIDIA CUDA":
            return Quirks(
                light_events=True,
                late_callbacks=True,
                blocks_when_crowded=True,
                release_blocks=True,
                spins_after_shared_waits=True,
                allocates_lazily=True,
                ignores_used_slice_pitch=True,
                misplaces_layers=True,
                info_needs_parameters=True,
                understates_group_size=True,
                sticks_to_svm=True,
                svm_calls_collide=True,
                unmaps_svm_once=True,
            )
        case "Portable Computing Language":
            old = any(f"pocl {major}." in platform_version.lower() for major in range(7))
            return Quirks(
                light_events=True,
                drops_arguments=True,
                drops_sub_devices=True,
                slow_blocking_calls=True,
                forgets_barriers=True,
                misjudges_overlap=True,
                misses_sampler_typedefs=True,
                trusts_alignment=True,
                compiles_at_launch=not old,
                aborts_without_linker=old and "+debian" in platform_version,
                links_by_position=old,
                broken_buffer_images=old,
                broken_sub_buffer_copies=old,
            )
        case "rusticl":
            return Quirks(queries_block=True)
        case "Intel(R) OpenCL":
            return Quirks(
                finishes_at_exit=True,
                hangs_on_freeing_queues=True,
                needs_opencl_language=True,
                wraps_pipe_sizes=True,
                markers_pass_barriers=True,
            )
    return Quirks()
