"""Settles the types of a program's kernels while it is built, linked or adopted, and never at a launch.

Where the source has type names of its own, a twin of the program is built with a probe in it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from ..._native import constants as c
from ..._native.devices import DeviceState
from ..._native.errors import BuildError, last_error
from ..._native.shelter import sheltered
from .. import builds
from ..program import ProgramState, Recipe, from_source
from ..sources import NO_PARAMETERS
from ..spirv.programs import read_foreign_module
from . import declarations
from .declarations import question_of
from .outline import Outline, Outlines
from .probe import Probe, Question
from .types import Declared, DeviceType

_Asked = dict[Question, bool]  # and whether a value cannot be passed without the answer


class Settled(NamedTuple):
    """A kernel's declarations, and what the program's own names in them stand for."""

    declared: list[Declared] | None
    types: Mapping[Question, DeviceType]


class _Unit:
    """One source of the program. Each may define a name its own way."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.text = recipe, recipe.includes.text.decode(errors="replace")
        self.answers: dict[Question, DeviceType] = {}

    @cached_property
    def outlines(self) -> Outlines:
        return Outlines(self.text, self.recipe.options)

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", f"{self.text} {self.recipe.options.replace('-D', ' ')}"))

    def evidence(self, kernel: str, asked: _Asked) -> tuple[bool, ...]:
        """The signs that it defines a kernel, strongest first. Macros may hide the names."""
        has_types = all(question.name.split()[-1] in self.words for question in asked)
        defines = re.search(rf"\b{re.escape(kernel)}\s*\([^;{{}}]*\)\s*\{{", self.text)
        return kernel in self.words, has_types, bool(defines), bool(self.words & {"kernel", "__kernel"})

    def likely_questions(self) -> _Asked:
        """The type names that seem to be in its kernels' parameters."""
        lists = " ".join(re.findall(r"kernel\b[^;{}]{0,200}?\bvoid\s+\w+\s*\(([^;{}]*)", self.text))
        names = (" ".join(name.split()) for name in re.findall(r"(?:\b(?:struct|union)\s+)?\w+", lists))
        return {Question(name): False for name in names if name in self.outlines}

    def questions(self, asked: _Asked, caution: int) -> Iterator[tuple[Question, Outline]]:
        """What to ask. With more caution less is asked, of what the text may have shown wrongly."""
        for question, needed in asked.items():
            outline = self.outlines.of(question.name)
            may_be_complete = self.outlines.has_struct_macros and not caution
            if needed or (may_be_complete if outline.keyword == "incomplete" else caution < 2):
                yield question, Outline(keyword=outline.keyword) if caution else outline


def _twin(program: ProgramState, device: DeviceState, additions: Mapping[Recipe, bytes]) -> ProgramState:
    """The program again, with argument info and with additions to the ends of its sources."""
    context = program.context

    def remade(recipe: Recipe) -> ProgramState:
        source = recipe.source_as_built()
        if context.quirks.info_needs_parameters and re.search(NO_PARAMETERS, recipe.includes.text):
            source = re.sub(NO_PARAMETERS, rb"\1int clbind_unused", recipe.includes.inlined() or source)
        twin = from_source(context, source + additions.get(recipe, b""), recipe.folder)
        options = f"{recipe.options} -w"
        if recipe.headers is None:
            return builds.building(twin, [device], options).run()
        return builds.compiling(twin, [device], options, recipe.headers).run()

    if program.recipe:
        return remade(program.recipe)
    inputs = [
        remade(recipe) if recipe and (recipe in additions or recipe is not part.recipe) else part
        for part, recipe in program.inputs
    ]
    return builds.Linking(context, [device], None, inputs).run()


def _probe(program: ProgramState, device: DeviceState, asked: Mapping[_Unit, _Asked]) -> ProgramState | None:
    """Give each unit its answers, and return the twin that had them."""
    failed = []
    for caution in range(3):
        questions = {unit: list(unit.questions(each, caution)) for unit, each in asked.items()}
        probes = {unit: Probe(index, each) for index, (unit, each) in enumerate(questions.items()) if each}
        additions = {unit.recipe: probes[unit].source if unit in probes else b"" for unit in asked}
        if additions not in failed:
            failed.append(additions)
            with suppress(BuildError):
                twin = _twin(program, device, additions)
                for unit, probe in probes.items():
                    unit.answers |= probe.run(twin)
                return twin
    return None


def _own_names(declared: list[Declared] | None, device: DeviceState) -> _Asked:
    asked: _Asked = {}
    for each in declared or ():
        if each.subject and not each.built_in_type(device.address_bits):
            question = question_of(each)
            asked[question] = asked.get(question) or not (each.space or each.has_access)
    return asked


def _settled(program: ProgramState, device: DeviceState) -> dict[str, Settled]:
    found = declarations.of_program(program)
    kernels = {name: each for name, each in found.items() if program.arguments_in_module(name) is None}
    if all(each is not None and not _own_names(each, device) for each in kernels.values()):
        return {name: Settled(each, {}) for name, each in kernels.items()}
    units = [_Unit(recipe) for recipe in program.recipes]
    # Without argument info a twin has to tell the names, and it may as well answer for the likely ones.
    lacks_info = None in kernels.values()
    if lacks_info and (twin := _probe(program, device, {unit: unit.likely_questions() for unit in units})):
        from_twin = declarations.of_program(twin)
        kernels = {name: from_twin.get(name) if each is None else each for name, each in kernels.items()}

    homes: dict[str, list[_Unit]] = {}
    open_questions: dict[_Unit, _Asked] = {}
    for name, declared in kernels.items():
        asked, homes[name] = _own_names(declared, device), units
        if asked and len(units) > 1:
            evidence = {unit: unit.evidence(name, asked) for unit in units}
            homes[name] = [unit for unit in units if evidence[unit] == max(evidence.values())]
        for unit in homes[name]:
            for question, needed in asked.items():
                if question not in unit.answers and next(unit.questions({question: needed}, 0), None):
                    pending = open_questions.setdefault(unit, {})
                    pending[question] = needed or pending.get(question, False)
    if open_questions:
        _probe(program, device, open_questions)
    return {name: Settled(declared, _agreed(homes[name])) for name, declared in kernels.items()}


def _agreed(units: list[_Unit]) -> dict[Question, DeviceType]:
    """The answers that hold whichever of these sources has the kernel."""
    first, *others = (unit.answers for unit in units)
    return {key: kind for key, kind in first.items() if all(each.get(key) == kind for each in others)}


def settle(program: ProgramState, device: DeviceState) -> None:
    """Settle a program that has just been built or linked for a device."""
    if program.recipe:
        has_kernels = program.recipe.headers is None
    else:
        has_kernels = bool(program.recipes) and "-create-library" not in program.build_options(device)
    code = last_error.code
    program.settled = _settled(program, device) if has_kernels else {}
    last_error.code = code  # A probe that failed is not the caller's error.
    program.declarations = {}
    program.settled_for = device, program.options_in_driver(device)


def settle_foreign(program: ProgramState) -> None:
    """Settle a program if another library has built it since that was last done."""
    if program.builds or not (program.source or program.inputs):
        return
    if (last := program.settled_for) and last[1] == program.options_in_driver(last[0]):
        return
    if last:
        program.options, program.ready = {}, None
    for device in program.built_devices()[:1]:
        if program.source and (last or not program.recipe):
            compiled = program.binary_type(device) == c.PROGRAM_BINARY_TYPE_COMPILED_OBJECT
            program.recipe = None
            with suppress(ValueError):  # Only its driver can read such options.
                program.recipe = Recipe(program, program.build_options(device), {} if compiled else None)
        sheltered(settle, program, device)


def adopt_program(handle: int) -> ProgramState:
    """The state of a program that may be another library's."""
    settle_foreign(program := ProgramState.adopt(handle))
    if not (program.source or program.inputs or program.module):
        read_foreign_module(program)
    return program
