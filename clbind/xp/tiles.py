"""The host's side of tiles.cl: the sizes of tiles, and the numbers by which a kernel finds an element."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from .._api import Buffer, Kernel, Queue
from .._lowlevel import state_of
from ..arrays.array import Array
from ..arrays.layouts import Shape, packed
from . import kernels
from .walks import Axis, merged

AXES = 8
UNITS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "uint4"}  # to move elements of any dtype
_SWEEP = 8
_MOST_ITEMS = 17
_MOST_LOCAL = 44 << 10


class Tile(NamedTuple):
    """A work group's `lanes` items hold `items` elements each. A single lane takes any number."""

    lanes: int
    items: int

    @property
    def size(self) -> int:
        return self.lanes * self.items


SERIAL = Tile(1, 0)


def tile_for(queue: Queue, length: int, element_bytes: int, lane_bytes: int, other_bytes: int = 0) -> Tile:
    """A tile that fits local memory. Its items are odd, so that neighbouring lanes use different banks."""
    room = min(state_of(queue).device.local_mem_size - 256, _MOST_LOCAL) - other_bytes
    lanes = kernels.group_size(queue, most=32 if length <= 32 * _MOST_ITEMS else 256)
    while lanes > 1 and (items := (room // lanes - lane_bytes) // element_bytes) < 3:
        lanes //= 2
    return Tile(lanes, min(items - 1 | 1, _MOST_ITEMS)) if lanes > 1 else SERIAL


def kernel(
    queue: Queue, file: str, name: str, tile: Tile = SERIAL, preamble: str = "", **macros: object
) -> Kernel:
    """A kernel of a file that follows tiles.cl."""
    return kernels.kernel(queue, file, name, _header(tile, preamble), **macros)


@lru_cache(256)  # The text is a key of the kernels, so it should be hashed once.
def _header(tile: Tile, preamble: str) -> str:
    sizes = {"LANES": tile.lanes, "ITEMS": tile.items, "LEVELS": tile.lanes.bit_length() - 1, "SWEEP": _SWEEP}
    return "\n".join(
        [preamble, *(f"#define {name} {size}" for name, size in sizes.items()), kernels.text("tiles.cl")]
    )


def launch_items(chosen: Kernel, queue: Queue, count: int, *arguments: Any, most: int = 256) -> None:
    """Launch whole groups with at least `count` work items."""
    group = kernels.group_size(queue, most=most)
    kernels.launch(chosen, queue, count + -count % group, group, *arguments)


def sweep(chosen: Kernel, queue: Queue, count: int, *arguments: Any) -> None:
    """Launch a kernel that loops over EACH_ELEMENT of `count`."""
    if count:
        launch_items(chosen, queue, -(-count // _SWEEP), *arguments)


def walk(shape: Shape, *strides: Sequence[int]) -> tuple[Shape, ...] | None:
    """The lengths for UNRAVEL, and each view's strides to match; or `None` if the axes are too many."""
    in_order = zip(packed(shape, 1).strides, *strides, strict=True)
    axes = [[length, *steps[1:]] for length, steps in merged(map(Axis, shape, in_order), 0)]
    if len(axes) > AXES:
        return None
    if axes:
        axes[-1][0] = 0
    return tuple(zip(*axes, *[[0] * (len(strides) + 1)] * (AXES - len(axes)), strict=True))


def unused(x: Array) -> Buffer:
    """An argument for a pointer that this launch does not follow. `None` would take the slow way."""
    return x._storage.buffer


def steps(x: Array) -> Shape:
    """An array's strides in elements."""
    return tuple([stride // x._layout.itemsize for stride in x._layout.strides])


def flat(x: Array) -> Array:
    """The elements along one axis that a kernel can read. It is a view where strides allow that."""
    return kernels.usable(x if x.ndim == 1 else x.reshape(-1))
