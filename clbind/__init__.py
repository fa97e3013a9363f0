"""OpenCL for Python, with the API of Perl's OpenCL module and events that can be awaited."""

import typing as _typing

from ._api import *  # noqa: F403
from ._native.constants import *  # noqa: F403
from ._version import __version__ as __version__

# The layers above the binding load on first use, so that a program pays for NumPy only if it needs it.
_LAZY = {
    ".arrays.array": "Array",
    ".arrays.creation": "pinned to_device to_device_async zeros",
    ".arrays.dtypes": "dtype struct_dtype",
    ".arrays.images": "from_image from_image_async to_image to_image_async",
    ".arrays.pool": "Pool memory_pool",
    ".residency.passes": "Segment",
    ".residency.segmented": "SegmentedArray",
    ".residency.store": "Residency",
    ".tools.pack": "pack unpack",
    ".tools.trace": "trace",
    ".tuning.patterns": "Pattern",
    ".tuning.tune": "Tuned tune",
    ".xp.fusion": "fuse",
    ".xp.random": "default_rng",
    ".xp.scans": "scan",
    ".xp.snippets": "elementwise reduction",
}

if _typing.TYPE_CHECKING:
    from .arrays.array import Array as Array
    from .arrays.creation import pinned as pinned
    from .arrays.creation import to_device as to_device
    from .arrays.creation import to_device_async as to_device_async
    from .arrays.creation import zeros as zeros
    from .arrays.dtypes import dtype as dtype
    from .arrays.dtypes import struct_dtype as struct_dtype
    from .arrays.images import from_image as from_image
    from .arrays.images import from_image_async as from_image_async
    from .arrays.images import to_image as to_image
    from .arrays.images import to_image_async as to_image_async
    from .arrays.pool import Pool as Pool
    from .arrays.pool import memory_pool as memory_pool
    from .residency.passes import Segment as Segment
    from .residency.segmented import SegmentedArray as SegmentedArray
    from .residency.store import Residency as Residency
    from .tools.pack import pack as pack
    from .tools.pack import unpack as unpack
    from .tools.trace import trace as trace
    from .tuning.patterns import Pattern as Pattern
    from .tuning.tune import Tuned as Tuned
    from .tuning.tune import tune as tune
    from .xp.fusion import fuse as fuse
    from .xp.random import default_rng as default_rng
    from .xp.scans import scan as scan
    from .xp.snippets import elementwise as elementwise
    from .xp.snippets import reduction as reduction
else:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _LAZY.items():
            if name in names.split():
                return globals().setdefault(name, getattr(import_module(module, __name__), name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *" ".join(_LAZY.values()).split()})

    __all__ = [name for name in __dir__() if name[0] != "_"]
