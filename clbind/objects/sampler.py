"""Samplers."""

from __future__ import annotations

from ..runtime import constants as c
from ..runtime.errors import call, enum2str, error
from ..runtime.handles import owner
from ..runtime.info import Info, boolean, size_t, uint
from ..runtime.native import lib
from ..runtime.numbers import unsigned
from .scope import Child, Scope


class Sampler(Child):
    """How a kernel reads an image: coordinates, edges and filtering."""

    _invalid = c.INVALID_SAMPLER
    _query, _retain, _release = lib.clGetSamplerInfo, lib.clRetainSampler, lib.clReleaseSampler

    normalized_coords = Info(c.SAMPLER_NORMALIZED_COORDS, boolean, "Whether coordinates run from 0 to 1.")
    addressing_mode = Info(c.SAMPLER_ADDRESSING_MODE, uint, "The `ADDRESS_` mode, for reads past an edge.")
    filter_mode = Info(c.SAMPLER_FILTER_MODE, uint, "FILTER_NEAREST or FILTER_LINEAR.")
    reference_count = Info(c.SAMPLER_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)

    @staticmethod
    def _create(scope: Scope, normalized: bool, addressing: int, filtering: int) -> Sampler:
        modes = unsigned(addressing, "the addressing mode"), unsigned(filtering, "the filter mode")
        if not c.ADDRESS_NONE <= modes[0] <= c.ADDRESS_MIRRORED_REPEAT or modes[1] not in _FILTERS:
            cause = f"{enum2str(modes[0])} and {enum2str(modes[1])} are not an ADDRESS_ and a FILTER_ mode"
            raise error("clCreateSampler", c.INVALID_VALUE, cause)
        raw = call(lib.clCreateSampler, scope.handle, bool(normalized), *modes)
        return Sampler._of(_own_sampler(raw), scope)

    @staticmethod
    def _of(handle: int, scope: Scope) -> Sampler:
        sampler = Sampler()
        sampler._handle, sampler._scope, sampler._cache = handle, scope, {}
        return sampler

    @classmethod
    def _adopt(cls, handle: int) -> Sampler:
        return Sampler._of(handle, Scope.of(size_t.ask(cls._query, handle, c.SAMPLER_CONTEXT)))

    def _describe(self) -> str:
        return f"{enum2str(self.addressing_mode)} {enum2str(self.filter_mode)}"


_FILTERS = c.FILTER_NEAREST, c.FILTER_LINEAR
_own_sampler = owner(lib.clReleaseSampler)
