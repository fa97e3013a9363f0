"""How work items share out the elements of strided operands. Strides are in elements here.

A work item's number is split into a place along each axis of a walk, which moves every walker by its stride.
From there the item takes steps along one more axis. The walkers are the operands, and after them counters
that tell a kernel where it is: `run` along the stepped or reduced axis, and `column` across a reduction.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf, prod
from typing import NamedTuple

_CPU_GROUP = 16  # always the same, since PoCL compiles anew for each
_TILE, _TILE_SEATS = 32, 8  # A transposed operand then fills whole cache lines, and so does a straight one.
_SHORT = 16  # A CPU is better off stepping along another axis than along one that is shorter.
CPU_COLUMNS = 1024
LARGE = 1 << 20  # From so many elements on, a kernel's speed counts for more than its launch or its build.
_LARGE_SHARE, _SUM_SHARE = 8, 64  # the elements of a GPU's work item


class Axis(NamedTuple):
    length: int
    strides: tuple[int, ...]  # of each walker

    def split(self, seats: int, piece: int) -> tuple[Axis, Axis]:
        """The axis of its first `seats` elements, and that of its pieces."""
        pieces = -(-self.length // piece) or 1
        return Axis(seats, self.strides), Axis(pieces, tuple(each * piece for each in self.strides))

    def counted(self, *counters: int) -> Axis:
        return Axis(self.length, self.strides + counters)


class Walk(NamedTuple):
    kernel: str
    axes: Sequence[Axis]  # the first varies fastest
    steps: dict[str, tuple[int, ...]]  # by name, the strides along which a work item goes by itself
    numbers: dict[str, int]  # the kernel's own parameters
    group: int

    @property
    def items(self) -> int:
        return prod(axis.length for axis in self.axes)


def merged(axes: Iterable[Axis], leader: int) -> list[Axis]:
    """The fewest axes that reach the same elements, in the order of one walker's strides."""
    joined: list[Axis] = []
    for axis in sorted(axes, key=lambda axis: abs(axis.strides[leader]) or inf):
        if joined and axis.strides == tuple(each * joined[-1].length for each in joined[-1].strides):
            joined[-1] = Axis(joined[-1].length * axis.length, joined[-1].strides)
        elif axis.length != 1:
            joined.append(axis)
    return joined


def _power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def _across(axes: Sequence[Axis], in_memory: Sequence[int]) -> int:
    """The axis along which an operand has its neighbours, if that is not the first. Otherwise 0."""
    for walker in in_memory:
        strides = [abs(axis.strides[walker]) or inf for axis in axes]
        if strides[0] != inf and (nearest := strides.index(min(strides))):
            return nearest
    return 0


def mapping(
    axes: list[Axis], in_memory: Sequence[int], cpu: bool, group: int, lanes: int, is_ragged: bool
) -> Walk:
    """The walk that visits each element once. The first axis counts `lanes` elements as one.

    `is_ragged` says that the first output's rows are contiguous, and start in the midst of memory's sectors.
    """
    if cpu and len(axes) > 1 and axes[0].length < min(_SHORT, axes[1].length):
        axes = [axes[1], axes[0], *axes[2:]]
    run, others = axes[0].counted(1), [axis.counted(0) for axis in axes[1:]]
    across, large = (
        _across(axes, in_memory) * (lanes == 1),
        prod(axis.length for axis in axes) * lanes > LARGE,
    )
    if cpu:
        seats, share = 1, _TILE if across and axes[across].length >= _SHORT else 1024
    elif across:
        seats, share = min(_TILE_SEATS, _power_of_two(run.length)), _TILE // _TILE_SEATS
    else:
        share = max(_LARGE_SHARE // lanes, 2) if large else 2
        seats = min(max(_power_of_two(run.length // share), min(32, _power_of_two(run.length // 2))), group)
    skew = min(seats, 32) - 1 if is_ragged and lanes == 1 and run.length >= _TILE else 0
    seated, pieces = run._replace(length=run.length + skew).split(seats, seats * share)
    ahead = [others.pop(across - 1)] if across else []
    numbers = {"length": run.length, "share": share, "shift": seats.bit_length() - 1, "skew": skew}
    walked = [*[seated] * (not cpu), *ahead, pieces, *others]
    return Walk("strided", walked, {"step": run.strides}, numbers, _CPU_GROUP if cpu else group)


def reducing(axes: list[Axis], walkers: int, cpu: bool, group: int, lanes: int) -> tuple[Walk, int, bool]:
    """A pass of a reduction, the states that it leaves for each result, and whether those lie side by side.

    The last walker is the results, whose stride is 0 along the axes to reduce. A pass shortens one of those.
    No work item adds up many elements in a row, so the rounding errors are those of a pairwise sum.
    """
    kept, reduced = [a for a in axes if a.strides[-1]], [a for a in axes if not a.strides[-1]]
    reduced = [a for a in reduced if not a.length][:1] or reduced or [Axis(1, (1,) * (walkers - 1) + (0,))]
    run = reduced[0] if reduced[0].length >= 32 or lanes > 1 else max(reduced)
    reduced.remove(run)
    results = prod(axis.length for axis in kept)
    wide = bool(kept) and kept[0].length >= (_SHORT // 2 if cpu else 2)
    columns = wide and lanes == 1 and (axes[0] is kept[0] or (cpu and run.length < _SHORT))

    if cpu:
        width, seats, share = (CPU_COLUMNS, 1, 64) if columns else (1, 1, 4096)
    elif columns:
        width, share = min(_power_of_two(kept[0].length), 64, group), _SUM_SHARE
        seats = min(group // width, _power_of_two(run.length // 8))
    else:
        width, share, busy = 1, _SUM_SHARE // lanes, results * run.length * lanes > 4 * LARGE
        seats = _power_of_two(-(-run.length // (share if busy else 8)))
        seats = min(max(seats, min(32, _power_of_two(run.length // 4))), group)

    seated, parts = run.counted(1, 0).split(seats, seats * share)
    spread = [parts, *(axis.counted(0, 0) for axis in reduced)]
    left = prod(axis.length for axis in spread)
    gap = results if columns else 1
    for index, axis in enumerate(spread):
        spread[index] = Axis(axis.length, (*axis.strides[:-3], gap, *axis.strides[-2:]))
        gap *= axis.length
    others = [Axis(n, (*strides[:-1], strides[-1] * (1 if columns else left), 0, 0)) for n, strides in kept]
    steps = {"step": seated.strides}
    numbers = {
        "length": run.length,
        "share": share,
        "shift": seats.bit_length() - 1,
        "width": width,
        "columns": 1,
    }
    walked = [seated] * (not cpu)
    if columns:
        first = Axis(others[0].length, (*others.pop(0).strides[:-1], 1))
        abreast, blocks = first.split(width, width)
        walked, numbers["columns"] = [blocks] if cpu else [abreast, seated, blocks], first.length
        if cpu:
            steps = {"step": first.strides, "leap": seated.strides}
    kernel = "reduce_columns" if cpu and columns else "reduce"
    walk = Walk(
        kernel,
        [*walked, *others, *spread],
        steps,
        numbers,
        min(1 if columns else _CPU_GROUP, group) if cpu else group,
    )
    return walk, left, not columns
