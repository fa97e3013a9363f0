"""Samplers."""

from __future__ import annotations

from .._core.memory import SamplerState
from .._native import constants as c
from .._native.features import V3_0
from .._native.info import boolean, size_t, uint, ulong
from .._schedule.context import ContextState
from .base import Child, Info


class Sampler(Child):
    """How a kernel reads an image: coordinates, edges and filtering."""

    _state_type = SamplerState

    normalized_coords = Info(c.SAMPLER_NORMALIZED_COORDS, boolean, "Whether coordinates run from 0 to 1.")
    addressing_mode = Info(c.SAMPLER_ADDRESSING_MODE, uint, "The `ADDRESS_` mode, for reads past an edge.")
    filter_mode = Info(c.SAMPLER_FILTER_MODE, uint, "FILTER_NEAREST or FILTER_LINEAR.")
    properties = Info(
        c.SAMPLER_PROPERTIES, ulong.each, "The keys and values that made it, if any.", needs=V3_0
    )
    reference_count = Info(c.SAMPLER_REFERENCE_COUNT, uint, "The driver's count of references.", changes=True)

    @staticmethod
    def _adopt(handle: int) -> SamplerState:
        return SamplerState(
            handle, ContextState.adopt(size_t.ask(SamplerState.query, handle, c.SAMPLER_CONTEXT))
        )
