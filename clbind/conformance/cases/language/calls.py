"""Cases that evaluate expressions at each vector width, on operands named x, y and z.

Each work-item gets the 16 samples of a block in another rotation, so that every sample visits every lane.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from . import samples
from .answers import Answer, anything, illegal, shown, verdict, with_flushed_operands, with_flushed_results
from .bench import Case, blank, given, tally
from .scalars import DTYPES, WIDTHS, needs_of, padded, signed, vector

BLOCK = 16
VARIABLES = "xyz"
SPACES = "private", "global", "local"


class Call(NamedTuple):
    expression: str
    widths: tuple  # of the operands
    result: str
    width: int
    reference: Callable
    whole: bool = False  # The reference takes a row for each vector, and not lane by lane.
    slot: tuple = ()  # the address space and type of what the pointer `slot` gives the expression

    @property
    def size(self):
        return DTYPES[self.result].itemsize * padded(self.width)

    @property
    def room(self):
        """The bytes of output for each work-item. A global slot lies behind the results."""
        has_global_slot = self.slot[:1] == ("global",)
        return self.size + (DTYPES[self.slot[1]].itemsize * padded(self.width) if has_global_slot else 0)


def lanewise(expression, arity, result, reference, *, widths=WIDTHS, scalars="", slot=()):
    """The calls of an expression, in which # stands for the width. The operands in `scalars` stay scalars."""
    return [
        Call(
            expression.replace("#", vector("", width)),
            tuple(1 if variable in scalars else width for variable in VARIABLES[:arity]),
            result, width, reference, slot=slot,
        )
        for width in widths
        if width > 1 or not scalars
    ]  # fmt: skip


def truths(expression, arity, name, holds, is_operator=False):
    """The calls of a test. True is an int of 1 for scalars, and all the bits of a lane for vectors."""

    def reference(true, traits, *operands):
        unknown = np.any(np.isnan(operands), axis=0) & (is_operator and name in traits.finite_only)
        return [Answer(np.where(holds(*operands), true, 0)), anything(unknown)]

    scalar = lanewise(expression, arity, "int", partial(reference, 1), widths=[1])
    return scalar + lanewise(expression, arity, signed(name), partial(reference, -1), widths=WIDTHS[1:])


def exactly(function):
    """The reference of a function that has one right result."""
    return lambda traits, *operands: [Answer(function(*operands))]


def _source(types, calls):
    locals_, statements, offset = [], [], 0
    for number, call in enumerate(calls):
        result, parts = vector(call.result, call.width), []
        for variable, name, width in zip(VARIABLES, types, call.widths, strict=False):
            kind = vector(name, width)
            parts.append(f"{kind} {variable} = *(global const {kind} *)({variable}s + {BLOCK} * i);")
        if call.slot:
            space, kind = call.slot[0], vector(call.slot[1], call.width)
            if space == "global":
                parts.append(f"global {kind} *slot = (global {kind} *)(out + n * {offset + call.size}) + i;")
            elif space == "local":
                locals_.append(f"local {kind} slots{number}[{BLOCK}];")
                parts.append(f"local {kind} *slot = slots{number} + get_local_id(0);")
            else:
                parts.append(f"{kind} slot[1];")
        parts.append(f"((global {result} *)(out + n * {offset}))[i] = {call.expression};")
        statements.append(f"{{ {' '.join(parts)} }}")
        offset += call.room
    inputs = "".join(
        f"global const {name} *{variable}s, " for variable, name in zip(VARIABLES, types, strict=False)
    )
    body = "\n    ".join([*locals_, "size_t i = get_global_id(0), n = get_global_size(0);", *statements])
    return f"kernel void KERNEL({inputs}global uchar *out) {{\n    {body}\n}}"


def _answers(call, traits, operands):
    if call.whole:
        answers = call.reference(traits, *operands)
    else:
        answers = with_flushed_operands(call.reference, traits, operands)
    return with_flushed_results(answers, call.result) if call.result in traits.flushed else answers


def _place(call, types, vectors, item, lane):
    """Names the call and its operands."""
    operands = [
        f"{vector(name, width)} {variable} = "
        + shown(values[item] if call.whole and width > 1 else values[item, min(lane, width - 1)])
        for variable, name, width, values in zip(VARIABLES, types, call.widths, vectors, strict=False)
    ]
    place = f" in lane {lane}" if call.width > 1 else ""
    slot = f" with a {call.slot[0]} slot" if call.slot else ""
    return f"{call.expression}{slot}{place}{' of ' * bool(operands)}{', '.join(operands)}"


def _all_lanes(vectors, item):
    lanes = (
        f"{variable} = {each[item].tolist()}" for variable, each in zip(VARIABLES, vectors, strict=False)
    )
    return f"\n  in all lanes, {', '.join(lanes)}"


class Evaluation(NamedTuple):
    """The check of a kernel of calls."""

    types: list
    calls: list
    operands: Callable
    always_flushed: frozenset
    judged: Callable | None = None  # which lanes count, from the vectors that a call gets

    def _blocks_that_count(self, columns):
        if not self.judged:
            return columns
        blocks = np.flatnonzero(
            self.judged(*(each[:, None] for each in columns)).reshape(-1, BLOCK).any(axis=1)
        )
        blocks = np.resize(blocks, len(blocks) + -len(blocks) % 8)
        return [column.reshape(-1, BLOCK)[blocks].ravel() for column in columns]

    def __call__(self, bench):
        traits = bench.traits._replace(flushed=bench.traits.flushed | self.always_flushed)
        columns = self._blocks_that_count(self.operands())
        count = len(columns[0])  # A multiple of 128 keeps each call's output aligned.
        items = np.arange(count)[:, None]
        rotations = items - items % BLOCK + (items + np.arange(BLOCK)) % BLOCK
        blocks = [given(column[rotations]) for column in columns]
        out = blank(count * sum(call.room for call in self.calls), "u1")
        bench.run(count, bench.group_size(BLOCK), *blocks, out)
        known, offset, is_first = {}, 0, True
        for call in self.calls:
            results = out[count * offset : count * (offset + call.size)].view(DTYPES[call.result])
            actual = results.reshape(count, -1)[:, : call.width].ravel()
            offset += call.room
            vectors = [block[:, :width] for block, width in zip(blocks, call.widths, strict=False)]
            key = call.reference, call.result, call.whole and call.widths
            if key not in known:
                known[key] = _answers(call, traits, vectors if call.whole else columns[: len(vectors)])
            rows = np.arange(actual.size) if call.whole else rotations[:, : call.width].ravel()
            wrong = illegal(known[key], rows, actual)
            if self.judged and len(wrong):
                wrong = wrong[np.broadcast_to(self.judged(*vectors), (count, call.width)).ravel()[wrong]]
            for first in wrong[:1]:
                item, lane = divmod(first, call.width)
                place = _place(call, self.types, vectors, item, lane)
                found = verdict(known[key], rows[first], actual[first])
                # The other lanes may be the cause. Only the narrowest call that fails shows them.
                beside = _all_lanes(vectors, item) if is_first and call.width > 1 and not call.whole else ""
                yield f"{place}: {found} {tally(wrong, actual)}{beside}"
                is_first = False


def is_special(*vectors):
    """Whether a lane has an operand that is zero, subnormal, infinite or NaN."""
    reals = [each for each in vectors if each.dtype.kind == "f"]
    return reduce(np.logical_or, [~np.isfinite(x) | (abs(x) < np.finfo(x.dtype).tiny) for x in reals])


def apart(case, label="special", picks=is_special):
    """The case as two, of which one judges the lanes picked. A fault there then hides none in the rest."""
    yield case._replace(check=case.check._replace(judged=lambda *vectors: ~picks(*vectors)))
    yield case._replace(name=f"{case.name}-{label}", check=case.check._replace(judged=picks))


def _with_scalars(make_operands, scalars):
    """The operands, with one value for a whole block in those that are passed as scalars."""
    columns = make_operands()
    order = samples.generator().permutation(len(columns[0]))
    return [
        column[order][::BLOCK].repeat(BLOCK) if variable in scalars else column[order]
        for variable, column in zip(VARIABLES, columns, strict=False)
    ]


def case_of(name, types, calls, operands=None, *, scalars="", needs=(), flushed=()):
    """A case of calls on operands of these types. `operands()` returns an array of samples for each."""
    operands = operands or partial(samples.operands, *types)
    if scalars:
        name, operands = f"{name}-scalar_{scalars}", partial(_with_scalars, operands, scalars)
    needs = needs_of(*types, *(call.result for call in calls)) | set(needs)
    return Case(name, _source(types, calls), Evaluation(types, calls, operands, frozenset(flushed)), needs)


def function_case(function, types, result, reference, operands=None, *, scalars="", **options):
    """The case of a function that works lane by lane. It is named after the first operand's type."""
    expression = f"{function}({', '.join(VARIABLES[: len(types)])})"
    calls = lanewise(expression, len(types), result, reference, scalars=scalars)
    return case_of(f"{function}-{types[0]}", types, calls, operands, scalars=scalars, **options)
