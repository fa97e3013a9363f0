"""Copies between views on the device: by a plain copy, a rectangle copy or a kernel."""

from __future__ import annotations

from functools import lru_cache
from math import gcd, prod
from pathlib import Path
from typing import NamedTuple

from .._api import Event, Kernel, Program, Queue
from .._lowlevel import constants as c
from .._lowlevel import state_of
from .layouts import Layout, merged, packed
from .storage import Storage, one_step

_SOURCE = Path(__file__).with_name("copy.cl")
_KERNEL_AXES = 8
_GROUP = 256
# A rectangle copy has a cost for each row, which a kernel beats on many short rows.
_LONG_ROW, _FEW_ROWS = 512, 1024
_LARGE = 16 << 20  # from where an H100 copies faster by kernel than by rectangle
_LONGEST_PITCH = 2**31 - 1  # on NVIDIA 580


class Place(NamedTuple):
    """Elements on the device."""

    storage: Storage
    layout: Layout

    def note_write(self) -> None:
        """Tell the memory's watcher, if it has one, of a command that writes these elements."""
        if watcher := self.storage.watcher:
            watcher.note_write(self.layout)


def scratch(queue: Queue, like: Layout) -> Place:
    """New memory for the elements of a view, with no gaps."""
    return Place(Storage(queue, prod(like.shape) * like.itemsize), packed(like.shape, like.itemsize))


def _keep(queue: Queue, program: Program) -> None:
    # Only the handle is kept, since a `Program` would keep its context alive.
    state_of(queue).context.attachments.setdefault(_SOURCE, state_of(program).handle)


async def prepare(queue: Queue) -> None:
    """Build the copying kernels without stalling the event loop."""
    if _SOURCE not in state_of(queue).context.attachments:
        _keep(queue, await queue.context.build_program_async(_SOURCE.read_bytes()))


def _kernel(queue: Queue, unit: int) -> tuple[Kernel, int]:
    """The kernel for a unit, and its group size."""
    state = state_of(queue)
    if (key := (_SOURCE, unit)) not in state.attachments:
        if _SOURCE not in state.context.attachments:
            _keep(queue, queue.context.build_program(_SOURCE.read_bytes()))
        state.context.reinstate()
        kernel = Program.from_id(state.context.attachments[_SOURCE]).kernel(f"copy{unit}")
        state.attachments[key] = kernel, min(_GROUP, kernel.work_group_size(queue.device))
    return state.attachments[key]  # type: ignore[no-any-return]


class _Walk(NamedTuple):
    """A copy as runs of bytes. Each axis is (length, destination's stride, source's stride)."""

    to: int
    start: int
    axes: tuple[tuple[int, int, int], ...]
    run: int


@lru_cache(256)  # Loops copy the same views again and again.
def _walk(dst: Layout, src: Layout) -> _Walk:
    to, start, axes = dst.offset, src.offset, []
    for length, out, into in zip(dst.shape, dst.strides, src.strides, strict=True):
        if out < 0:  # The order of the elements does not matter, so walk the destination upwards.
            to, start, out, into = to + (length - 1) * out, start + (length - 1) * into, -out, -into
        axes.append((length, out, into))
    axes = merged(sorted(axes, key=lambda axis: -axis[1]))
    run = dst.itemsize * (axes.pop()[0] if axes and axes[-1][1:] == (dst.itemsize,) * 2 else 1)
    return _Walk(to, start, tuple(axes), run)


@lru_cache(256)
def _rectangle(walk: _Walk, dst_size: int, src_size: int) -> tuple[int, ...] | None:
    """The numbers for `copy_buffer_rect`, if it can do the copy and do it well."""
    if len(walk.axes) > 2 or (walk.run < _LONG_ROW and prod(axis[0] for axis in walk.axes) > _FEW_ROWS):
        return None
    height, *rows = walk.axes[-1]
    depth, *slices = walk.axes[0] if len(walk.axes) == 2 else (1, rows[0] * height, rows[1] * height)
    origins, pitches = [], []
    for offset, row, layer, size in zip(walk[:2], rows, slices, (dst_size, src_size), strict=True):
        if row < walk.run or layer < row * height or layer % row or offset % row + walk.run > row:
            return None
        # NVIDIA 580 wants room for the gap after the last row too.
        if layer > _LONGEST_PITCH or offset - offset % row + (depth - 1) * layer + height * row > size:
            return None
        origins.append((offset % row, offset // row, 0))
        pitches.append((row, layer))
    return *origins[1], *origins[0], walk.run, height, depth, *pitches[1], *pitches[0]


@lru_cache(256)
def _in_units(walk: _Walk) -> tuple[int, tuple[object, ...], tuple[object, ...], int]:
    """The widest unit that divides all of a walk, the kernel's numbers for each side, and its work items."""
    to, start, axes, run = walk
    unit = gcd(16, to, start, run, *(stride for axis in axes for stride in axis[1:]))
    steps = [(run // unit, 1, 1)] * (run > unit)
    steps += [(length, out // unit, into // unit) for length, out, into in reversed(axes)]
    lengths, outs, ins = zip(*steps, *[(1, 0, 0)] * (_KERNEL_AXES - len(steps)), strict=True)
    return unit, (to // unit, outs), (start // unit, ins, lengths), -(-lengths[0] // 4) * prod(lengths[1:])


def _by_kernel(queue: Queue, dst: Storage, src: Storage, walk: _Walk) -> Event | None:
    if len(walk.axes) >= _KERNEL_AXES:
        to, start, ((length, out, into), *inner), run = walk
        parts = (_Walk(to + step * out, start + step * into, tuple(inner), run) for step in range(length))
        return [_by_kernel(queue, dst, src, part) for part in parts][-1]
    unit, writing, reading, count = _in_units(walk)
    kernel, group = _kernel(queue, unit)
    return kernel(
        queue, count + -count % group, group, dst.on(queue), *writing, src.on(queue), *reading, count
    )


def _shift(dst: Place, src: Place) -> int | None:
    """How far one's buffer starts after the other's, if they lie in the same memory."""
    target, source = state_of(dst.storage.buffer), state_of(src.storage.buffer)
    return target.origin - source.origin if target.root == source.root else None


def _overlap(dst: Place, src: Place, shift: int) -> bool:
    written, read = dst.layout.span, src.layout.span
    return written.start + shift < read.stop and read.start < written.stop + shift


def share_a_buffer(one: Place, other: Place) -> bool:
    return _shift(one, other) is not None


def clash(dst: Place, src: Place) -> bool:
    """Whether writing an element of one may change an element at another position of the other."""
    shift = _shift(dst, src)
    return shift is not None and (shift, dst.layout) != (0, src.layout) and _overlap(dst, src, shift)


def copy(queue: Queue, dst: Place, src: Place) -> Event | None:
    """Copy the elements of one view to another of the same shape, which may overlap it."""
    if 0 in dst.layout.shape or dst == src:
        return None
    done = one_step([dst.storage, src.storage], _copy, (queue, dst, src))
    dst.note_write()
    return done


def _copy(queue: Queue, dst: Place, src: Place) -> Event | None:
    shift = _shift(dst, src)
    if shift is not None and _overlap(dst, src, shift):
        return copy(queue, dst, gathered(queue, src))
    walk = _walk(dst.layout, src.layout)
    if not walk.axes:
        return queue.copy_buffer(src.storage.on(queue), dst.storage.on(queue), walk.start, walk.to, walk.run)
    sizes = dst.storage.size, src.storage.size
    large_on_gpu = len(dst.layout.span) > _LARGE and not state_of(queue).device.host_unified_memory
    if shift is None and not large_on_gpu and (numbers := _rectangle(walk, *sizes)):
        return queue.copy_buffer_rect(src.storage.on(queue), dst.storage.on(queue), *numbers)  # type: ignore[arg-type]

    # No kernel may touch memory against its flags, so such memory takes a detour.
    if src.storage.flags & c.MEM_WRITE_ONLY:
        return copy(queue, dst, _detour(queue, src)[0])
    if dst.storage.flags & c.MEM_READ_ONLY:
        stand_in, original, all_bytes = _detour(queue, dst)
        copy(queue, stand_in, src)
        return copy(queue, original, all_bytes)
    return _by_kernel(queue, dst.storage, src.storage, walk)


def _detour(queue: Queue, place: Place) -> tuple[Place, Place, Place]:
    """A view's twin in a copy of all the bytes that it spans; then those bytes, and their copy."""
    span = place.layout.span
    original = Place(place.storage, packed((len(span),), 1, span.start))
    all_bytes = gathered(queue, original)
    return (
        Place(all_bytes.storage, place.layout._replace(offset=place.layout.offset - span.start)),
        original,
        all_bytes,
    )


def gathered(queue: Queue, src: Place) -> Place:
    """A copy of a view's elements, with no gaps."""
    dst = scratch(queue, src.layout)
    copy(queue, dst, src)
    return dst
