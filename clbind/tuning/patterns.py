"""The ways to do a job, and how one of them is built and launched."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal

import numpy as np

from .._api import Context, Event, Image, Kernel, Queue
from .._lowlevel import ImageParameter, Options, Source, as_events, from_source, read_source, state_of, wrap
from .._lowlevel import constants as c
from ..arrays.array import Array, with_buffer
from ..arrays.dtypes import VECTORS, dtype
from ..arrays.images import image_format


@dataclass
class Pattern:
    """One way to do a job: a kernel, and the values to try for each of its macros.

    `sizes` takes the macros as keywords, and returns the global and the local size. With `memory="image"`,
    a 2D `Array` serves an `image2d_t` parameter, and copying it into an image counts as part of the job.
    """

    name: str
    source: Source = field(repr=False)
    kernel: str
    memory: Literal["global", "local", "image"] = "global"
    defines: Mapping[str, Iterable[object]] = field(default_factory=dict)
    sizes: Callable[..., tuple[Any, Any]] = field(kw_only=True, repr=False)
    options: Options = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.memory not in ("global", "local", "image"):
            raise ValueError(f"memory must be 'global', 'local' or 'image', not {self.memory!r}")
        if isinstance(self.options, Iterator):  # Each candidate needs them.
            self.options = list(self.options)
        self.defines = {name: _choices(name, values) for name, values in self.defines.items()}

    def _candidates(self) -> Iterator[Candidate]:
        code, folder = read_source(self.source)
        for values in product(*self.defines.values()):
            defines = dict(zip(self.defines, values, strict=True))
            # In the source, a value stays whole. In the options, each driver would split it its own way.
            head = "".join(
                f"#define {name} {int(v) if isinstance(v, bool | np.bool_) else v}\n"
                for name, v in defines.items()
            )
            yield Candidate(self, defines, f"{head}#line 1\n".encode() + code, folder, *self.sizes(**defines))


def _choices(name: str, values: Any) -> list[object]:
    choices = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if (
        not name.isidentifier()
        or not choices
        or any(re.search(r"[\r\n]|/\*|\\\s*$", str(v)) for v in choices)
    ):
        raise ValueError(f"a macro needs a name and at least one value of one line, not {name!r}: {choices}")
    return choices


@dataclass
class Candidate:
    """A pattern with one value for each macro."""

    pattern: Pattern
    defines: dict[str, object]
    code: bytes
    folder: str | None
    global_size: Any
    local_size: Any

    def build(self, context: Context) -> Kernel:
        program = wrap(from_source(state_of(context), self.code, self.folder))
        return context.build_program(program, self.pattern.options).kernel(self.pattern.kernel)

    def launch(
        self, kernel: Kernel, queue: Queue, args: tuple[Any, ...], wait: Any, event: bool
    ) -> Event | None:
        if self.pattern.memory != "image":
            return kernel(queue, self.global_size, self.local_size, *args, wait=wait, event=event)
        values, written, wait = list(args), [], as_events(wait)
        for index, (parameter, array) in enumerate(
            zip(state_of(kernel).bind().parameters, args, strict=False)
        ):
            if isinstance(parameter, ImageParameter) and isinstance(array, Array):
                values[index] = _as_image(queue, array, wait)
                written += [index] * (parameter.forbidden != c.MEM_WRITE_ONLY)
        ready = queue.barrier(*wait) if wait or not state_of(queue).in_order else None
        done = kernel(queue, self.global_size, self.local_size, *values, wait=[ready] if ready else ())
        for index in written:
            image, packed = values[index], Array(queue, args[index].shape, args[index].dtype)
            _unpack_image(queue, image, packed, done)
            args[index].set(packed)
            done = with_buffer(args[index], queue, lambda _: queue.marker())
        return done if event else None


def _as_image(queue: Queue, array: Array, wait: tuple[Event | None, ...]) -> Image:
    if array.ndim != 2:
        raise TypeError(f"only a 2D array can serve as an image, not {array!r}")
    vector = VECTORS.get(array.dtype)
    format = image_format(
        dtype(vector.scalar) if vector else array.dtype, vector.lanes if vector else 1, False
    )
    image = queue.context.image2d(c.MEM_READ_WRITE, *format, *array.shape[::-1])
    if wait:
        array.queue.barrier(*wait, event=False)
    rows, columns = array.shape
    packed = (
        array if array.strides == (columns * array.dtype.itemsize, array.dtype.itemsize) else array.copy()
    )
    place = packed.offset, 0, 0, 0, columns, rows, 1
    with_buffer(packed, queue, lambda buffer: queue.copy_buffer_to_image(buffer, image, *place))
    return image


def _unpack_image(queue: Queue, image: Image, into: Array, after: Event | None) -> None:
    place = 0, 0, 0, image.width, image.height, 1, 0
    with_buffer(into, queue, lambda buffer: queue.copy_image_to_buffer(image, buffer, *place, after))
