"""The host's side of tiles.cl: tiles, launches, and the numbers by which kernels find elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from typing import Any, NamedTuple, TypeVar

from .._api import Buffer, Kernel, Queue
from .._lowlevel import Launcher, state_of
from ..arrays.array import Array
from ..arrays.changes import listeners
from ..arrays.layouts import Shape, packed
from ..arrays.storage import one_step
from . import kernels
from .walks import Axis, merged

AXES = 8
UNITS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "uint4"}  # to move elements of any dtype
_T = TypeVar("_T")
_MOST_PLANS = 512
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


@lru_cache(256)
def _header(tile: Tile, preamble: str) -> str:
    sizes = {"LANES": tile.lanes, "ITEMS": tile.items, "LEVELS": tile.lanes.bit_length() - 1, "SWEEP": _SWEEP}
    return "\n".join(
        [preamble, *(f"#define {name} {size}" for name, size in sizes.items()), kernels.text("tiles.cl")]
    )


def remembered(plan: Callable[..., _T]) -> Callable[..., _T]:
    """Keep what a function of a queue and of hashable values returns, for as long as the queue lives."""

    @wraps(plan)
    def recalled(queue: Queue, *values: Any) -> _T:
        kept = state_of(queue).attachments
        known: dict[object, _T] = kept.get(plan) or kept.setdefault(plan, {})
        if (found := known.get(values)) is None:
            if len(known) >= _MOST_PLANS:
                known.clear()
            found = known[values] = plan(queue, *values)
        return found

    return recalled


class Launch(NamedTuple):
    """A kernel and its work sizes."""

    launcher: Launcher
    items: int
    group: int

    def __call__(self, queue: Queue, *arguments: Any) -> None:
        """Launch after all earlier uses of the arrays. Each is passed as its whole buffer, with no check."""
        arrays = {place: each for place, each in enumerate(arguments) if isinstance(each, Array)}
        parameters: Any = self.launcher.parameters
        written = [
            each
            for place, each in arrays.items()
            if (listeners or each._storage.watcher) and parameters[place].writes
        ]
        for each in written:
            each._before_assignment()
        one_step([each._storage for each in arrays.values()], self._send, (queue, [*arguments], arrays))
        for each in written:
            each._place.note_write()

    def _send(self, queue: Queue, values: list[Any], arrays: dict[int, Array]) -> None:
        for place, each in arrays.items():
            values[place] = each._storage.on(queue)
        self.launcher.launch(queue, self.items, self.group, None, values, (), False)


def in_groups(chosen: Kernel, groups: int, lanes: int) -> Launch:
    return Launch(state_of(chosen).bind(), groups * lanes, lanes)


def for_items(chosen: Kernel, queue: Queue, count: int) -> Launch:
    """Whole groups with at least `count` work items."""
    lanes = kernels.group_size(queue, chosen)
    return in_groups(chosen, -(-count // lanes), lanes)


def sweeping(chosen: Kernel, queue: Queue, count: int) -> Launch:
    """For a kernel that loops over EACH_ELEMENT of `count`."""
    return for_items(chosen, queue, -(-count // _SWEEP))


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
