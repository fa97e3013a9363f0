"""Counts of values, and sums of weights, by bin."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._lowlevel import state_of, unsigned
from ..arrays.array import Array
from ..arrays.creation import to_device, zeros
from ..arrays.dtypes import DType
from ..arrays.dtypes import dtype as named_dtype
from . import kernels, tiles
from .dtypes import DOUBLE, INDEX, ctype, fitted
from .elementwise import where
from .indexing import taken
from .kernels import checked
from .scans import Combiner, running_sum, scan_into
from .sorting import places_among, sort_rows

_LOCAL_BINS = 4096


def _counts(slots: Array, bins: int) -> Array:
    """How often each number below `bins` occurs in a flat array."""
    queue, totals = slots.queue, zeros(slots.queue, bins, INDEX)
    if count := slots.size:
        lanes, span = (1, 1 << 18) if kernels.is_cpu(queue) else (kernels.group_size(queue), 1 << 14)
        near = min(_LOCAL_BINS, state_of(queue).device.local_mem_size // 8)
        tally = tiles.kernel(
            queue, "histograms.cl", "tally", tiles.Tile(lanes, 1), value_t=slots.dtype, LOCAL_BINS=near
        )
        numbers = kernels.start(slots), *tiles.steps(slots), count, span, bins
        tiles.in_groups(tally, -(-count // span), lanes)(queue, slots, *numbers, totals)
    return totals


def _sums(slots: Array, bins: int, weights: Array, dtype: DType) -> Array:
    """The weights' sum for each slot. Atomic sums would differ from run to run, so this sorts and scans."""
    counts = _counts(slots, bins)
    if not slots.size:
        return counts.astype(dtype)
    ascending, order = sort_rows(slots, ordered=True, below=bins)
    pairs = Array(slots.queue, (slots.size, 2), dtype)  # whether a run starts, and a weight
    pairs[0, 0], pairs[1:, 0] = 1, ascending[1:] != ascending[:-1]
    pairs[:, 1] = taken(tiles.flat(weights), order)
    name = f"{ctype(dtype)}2"
    restarting = Combiner(named_dtype(name), f"b.x != 0 ? b : ({name})(a.x, a.y + b.y)", f"({name})0")
    given = pairs.view(restarting.dtype)[:, 0]
    running = scan_into(Array(slots.queue, slots.size, given.dtype), given, 0, restarting).view(dtype)[1::2]
    return where(counts > 0, taken(running, running_sum(counts, 0) - 1), 0)


def _checked_weights(weights: Array, x: Array) -> Array:
    if (weights := checked(weights, "the weights")).dtype.kind not in "biuf":
        raise TypeError(f"weights must be real numbers, not {weights.dtype}")
    if weights.shape != x.shape:
        raise ValueError(f"the weights have the shape {weights.shape}, but the values have {x.shape}")
    return weights


def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    """How often each integer from 0 up occurs, or the sum of its weights."""
    if (x := checked(x)).dtype.kind not in "biu":
        raise TypeError(f"bincount counts integers, not {x.dtype}")
    if x.ndim != 1:
        raise ValueError(f"bincount needs one axis, not the shape {x.shape}")
    slots = kernels.usable(x).view(f"u{x.dtype.itemsize}")
    largest = int(slots.max()) if x.size else -1
    if x.dtype.kind == "i" and largest > np.iinfo(x.dtype).max:
        raise ValueError(f"bincount counts from 0 up, but found {int(x.min())}")
    bins = max(largest + 1, unsigned(minlength, "minlength"))
    if weights is None:
        return _counts(slots, bins)
    return _sums(slots, bins, _checked_weights(weights, x), fitted(DOUBLE, x.queue))


def _edges(x: Array, bins: Any, limits: tuple[float, float] | None) -> Array:
    if isinstance(bins, Array):
        if bins.ndim != 1 or bool((bins[:-1] > bins[1:]).any()):
            raise ValueError(f"the edges of bins must ascend along one axis, but those of {bins!r} do not")
        return bins
    if isinstance(bins, str):
        raise TypeError(
            f"bins must be a number or their edges; the rule {bins!r} would need the values on the host"
        )
    ends = [x.min().item(), x.max().item()] if x.size and limits is None and not np.ndim(bins) else []
    edges = np.histogram_bin_edges(np.array(ends, x.dtype), bins, limits)
    return to_device(x.queue, edges.astype(fitted(edges.dtype, x.queue)))


def histogram(
    x: Array, /, bins: Any = 10, range: tuple[float, float] | None = None, density: bool | None = None,
    weights: Array | None = None,
) -> tuple[Array, Array]:  # fmt: skip
    """Each bin's count, and the edges, as NumPy gives them. The last bin includes its upper edge."""
    if (x := checked(x)).dtype.kind not in "biuf":
        raise TypeError(f"a histogram needs real numbers, not {x.dtype}")
    edges = _edges(x.view(np.uint8) if x.dtype.kind == "b" else x, bins, range)
    # The first and the last slot take what lies outside.
    slots = places_among(edges, x, max(edges.size - 1, 0), np.min_scalar_type(edges.size)).reshape(-1)
    if weights is None:
        totals = _counts(slots, edges.size + 1)[1:-1]
    else:
        exact = (weights := _checked_weights(weights, x)).dtype.kind != "f"
        sums = _sums(slots, edges.size + 1, weights, INDEX if exact else fitted(DOUBLE, x.queue))
        totals = sums[1:-1].astype(weights.dtype)
    if density:
        widths = (edges[1:] - edges[:-1]).astype(fitted(DOUBLE, x.queue))
        return totals / widths / totals.sum(), edges
    return totals.copy(), edges
