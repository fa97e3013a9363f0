"""vloadn and vstoren, and their kin for half, in each address space and at addresses that are not aligned."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pytest

from . import samples
from .answers import Answer, first_fault, with_flushed_operands, with_flushed_results
from .bench import Case, blank, each_case, given
from .calls import SPACES
from .rounding import MODES, near_ties, to_real
from .scalars import DTYPES, SCALARS, WIDTHS, needs_of, padded, raw, vector

GROUP = 4
CELL = 48  # the elements of memory that each work-item has for one access


class Access(NamedTuple):
    """Work-item i goes to offset i % 2 from a pointer i % 7 elements into its cell, unless it is aligned."""

    function: str
    width: int
    space: str
    aligned: bool = False

    @property
    def arguments(self):
        return "i % 2", "" if self.aligned else " + i % 7"

    def places(self, count, padding=False):
        """The work-item and the element of each lane. An aligned vector of three may bring its padding."""
        items = np.arange(count)[:, None]
        start = items % 2 * padded(self.width) if self.aligned else items % 2 * self.width + items % 7
        return items, start + np.arange(padded(self.width) if padding and self.aligned else self.width)

    def __str__(self):
        return f"{self.function} in {self.space} memory"


def cells(element):
    """Declares a cell in private and one in local memory."""
    aligned = "__attribute__((aligned(32)))"
    return f"""size_t i = get_global_id(0), n = get_global_size(0);
    {element} in_private[{CELL}] {aligned};
    local {element} shared[{GROUP * CELL}] {aligned};
    local {element} *in_local = shared + {CELL} * get_local_id(0);"""


def storage(stored):
    """Without cl_khr_fp16 there are pointers to half, but no variables."""
    return "ushort" if stored == "half" else stored


def copy(stored, to, source):
    """Copies a cell between address spaces. Only bytes may alias the halves in an array of ushort."""
    unit, count = ("uchar", 2 * CELL) if stored == "half" else (stored, CELL)
    left, right = (f"(({space} {unit} *)in_{space})[k]" for space in (to, source))
    return f"for (int k = 0; k < {count}; k++) {left} = {right};"


def load_source(stored, loaded, accesses):
    element, lines = storage(stored), []
    for number, access in enumerate(accesses):
        kind, (offset, shift) = vector(loaded, access.width), access.arguments
        pointer = f"(const {access.space} {stored} *)in_{access.space}{shift}"
        lines.append(
            f"*(global {kind} *)(out + 16 * (n * {number} + i)) = {access.function}({offset}, {pointer});"
        )
    body = "\n    ".join(lines)
    return f"""
kernel void KERNEL(global const {element} *data, constant {element} *same, global {loaded} *out) {{
    {cells(element)}
    global const {element} *in_global = data + {CELL} * i;
    constant {element} *in_constant = same + {CELL} * (i % 2);
    {copy(stored, "private", "global")}
    {copy(stored, "local", "global")}
    {body}
}}"""


def check_loads(stored, loaded, accesses, bench):
    count, widens = (28, False) if stored == loaded else (512, True)
    data = samples.random_bits(stored, (count, CELL))
    if widens:
        data[:48] = np.resize(np.append(samples.edges("half", 1), data[0, :1]), (48, CELL))
    out = blank((len(accesses), count, 16), DTYPES[loaded])
    # The embedded profile promises only 1 KiB of constant memory.
    bench.run(count, bench.group_size(GROUP), given(data), given(data[:2]), out)
    for access, results in zip(accesses, out, strict=True):
        items, places = access.places(count)
        read = data[items % 2 if access.space == "constant" else items, places]
        answers = [Answer(read.astype(out.dtype))]
        if widens and bench.traits.embedded:
            answers += with_flushed_results([Answer(read)], "half")[1:]
        yield from first_fault(access, answers, results[:, : access.width], read)


def load_case(name, stored, loaded, accesses):
    check = partial(check_loads, stored, loaded, accesses)
    return Case(name, load_source(stored, loaded, accesses), check, needs_of(loaded))


def store_source(source, stored, accesses):
    element, lines = storage(stored), []
    for number, access in enumerate(accesses):
        kind, (offset, shift), cell = vector(source, access.width), access.arguments, f"in_{access.space}"
        value, pointer = (
            f"*(global const {kind} *)(data + 16 * i)",
            f"({access.space} {stored} *){cell}{shift}",
        )
        store = f"{access.function}({value}, {offset}, {pointer});"
        if access.space != "global":
            store = " ".join(
                [copy(stored, access.space, "global"), store, copy(stored, "global", access.space)]
            )
        lines.append(f"in_global = out + {CELL} * (n * {number} + i); {store}")
    body = "\n    ".join(lines)
    return f"""
kernel void KERNEL(global const {source} *data, global {element} *out) {{
    {cells(element)}
    global {element} *in_global;
    {body}
}}"""


def stored_values(source, stored, every):
    """A row for each work-item. Each value comes to every lane."""
    values = samples.random_bits(source, 28)
    if source != stored:
        ties = near_ties(source, "half")
        values = np.concatenate(
            [samples.edges(source, 1), ties] if every else [samples.edges(source, 3), ties[::41]]
        )
        random = samples.generator().standard_normal(len(values) // 4) * 100
        values = samples.filled(np.append(values, random.astype(values.dtype)), source, GROUP)
    return given(values[(np.arange(len(values))[:, None] + np.arange(16)) % len(values)])


def check_stores(source, stored, accesses, mode, bench):
    data = stored_values(source, stored, every=all(access.space == "global" for access in accesses))
    out = blank((len(accesses), len(data), CELL), DTYPES[stored])
    untouched = raw(out).flat[0]
    bench.run(len(data), bench.group_size(GROUP), data, out)
    for access, memory in zip(accesses, out, strict=True):
        written = data[:, : access.width].ravel()
        answers = [Answer(written)]
        if source != stored:
            reference = partial(to_real, "half", mode or "_rte")
            answers = with_flushed_operands(reference, bench.traits, [written])
            if not mode and bench.traits.truncated:
                answers += to_real("half", "_rtz", bench.traits, written)
            answers = with_flushed_results(answers, "half") if bench.traits.embedded else answers
        places = access.places(len(data))
        yield from first_fault(access, answers, memory[places], written)
        raw(memory)[access.places(len(data), padding=True)] = untouched
        if len(stray := np.argwhere(raw(memory) != untouched)):
            item, element = stray[0]
            yield f"{access} to elements {places[1][item].tolist()} also changed element {element}"


def store_case(name, source, stored, accesses, mode=""):
    check = partial(check_stores, source, stored, accesses, mode)
    return Case(name, store_source(source, stored, accesses), check, needs_of(source))


def accesses(family, spaces, mode=""):
    widths = WIDTHS if family in ("vload_half", "vstore_half") else WIDTHS[1:]
    return [
        Access(vector(family, n) + mode, n, space, "a_half" in family) for space in spaces for n in widths
    ]


def cases():
    for name in SCALARS:
        yield load_case(f"vload-{name}", name, name, accesses("vload", [*SPACES, "constant"]))
        yield store_case(f"vstore-{name}", name, name, accesses("vstore", SPACES))
    for family in ("vload_half", "vloada_half"):
        yield load_case(family, "half", "float", accesses(family, [*SPACES, "constant"]))
    for source in ("float", "double"):
        for family in ("vstore_half", "vstorea_half"):
            for mode in MODES:
                for spaces in (["global"], ["private", "local"]):
                    name = f"{family}{mode}-{source}-{'_'.join(spaces)}"
                    yield store_case(name, source, "half", accesses(family, spaces, mode), mode)


@pytest.mark.spec("Vector Data Load and Store Functions")
@each_case(cases())
def test_function(case, verify):
    verify(case)
