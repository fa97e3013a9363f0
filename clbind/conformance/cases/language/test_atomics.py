"""Atomic functions: their results for special values, and that none is lost when work-items contend."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pytest

from . import samples
from .bench import Case, blank, differences, each_case, given
from .scalars import DTYPES, bits, needs_of, raw

GROUP = 64
ROUNDS = 32

# The new value, from the old one, the operand and the value to compare with.
UPDATES = {
    "add": lambda old, x, _: old + x,
    "sub": lambda old, x, _: old - x,
    "xchg": lambda old, x, _: x,
    "inc": lambda old, x, _: old + 1,
    "dec": lambda old, x, _: old - 1,
    "cmpxchg": lambda old, x, compared: np.where(old == compared, x, old),
    "min": lambda old, x, _: np.minimum(old, x),
    "max": lambda old, x, _: np.maximum(old, x),
    "and": lambda old, x, _: old & x,
    "or": lambda old, x, _: old | x,
    "xor": lambda old, x, _: old ^ x,
}
EXTENDED = "min", "max", "and", "or", "xor"


class Atomic(NamedTuple):
    function: str
    operation: str
    name: str  # of the type
    call: str  # It uses `cell`, `x` and `compared`, and gives the old value.
    needs: frozenset
    cell: str = ""  # the type of the cell, if it is an atomic one
    first: str = ""  # statements that come before the call


# Each `crowd` of work-items shares a cell, and each work-item compares with what it last saw there.
SOURCE = """
kernel void KERNEL(global {name} *cells, global const {name} *xs, global {name} *compareds,
                   global {name} *olds, uint crowd, uint rounds) {{
    size_t i = get_global_id(0), n = get_global_size(0);
    local {name} shared[{group}];
    {before}
    {name} compared = compareds[i];
    for (size_t k = i; k < n * rounds; k += n) {{
        {name} x = xs[k];
        compareds[k] = compared;
        {first}
        olds[k] = compared = {call};
    }}
    {after}
}}"""
BEFORE = {
    "global": "volatile global {cell} *cell = (volatile global {cell} *)cells + i / crowd;",
    "local": """size_t place = get_local_id(0) / crowd;
    if (i % crowd == 0) shared[place] = cells[i / crowd];
    barrier(CLK_LOCAL_MEM_FENCE);
    volatile local {cell} *cell = (volatile local {cell} *)shared + place;""",
}
AFTER = {
    "global": "",
    "local": "barrier(CLK_LOCAL_MEM_FENCE);\n    if (i % crowd == 0) cells[i / crowd] = shared[place];",
}


def check_alone(atomic, bench):
    start, x = samples.operands(atomic.name, atomic.name)
    compared = start.copy()
    raw(compared)[1::2] ^= (1 << np.arange(len(x) // 2, dtype="u8") % bits(atomic.name)).astype(raw(x).dtype)
    cells, olds = start.copy(), blank(len(x), x.dtype)
    bench.run(len(x), bench.group_size(GROUP), cells, given(x), given(compared), olds, 1, 1)
    new = UPDATES[atomic.operation](start, x, compared)
    for what, expected, actual in (("return", start, olds), ("store", new, cells)):
        for k in np.flatnonzero(raw(actual) != raw(expected))[:1]:
            comparing = f" and the comparand {compared[k]}" if atomic.operation == "cmpxchg" else ""
            yield f"on {start[k]} with {x[k]}{comparing}: expected to {what} {expected[k]}, got {actual[k]}"


def contending_operands(atomic, shape):
    """Operands that keep changing the cell for as long as the operation can."""
    dtype, random = DTYPES[atomic.name], samples.generator()
    rising = np.arange(shape[0] * shape[1]).reshape(shape[::-1]).T + 1
    if atomic.operation in ("and", "or"):
        one_bit = (1 << random.integers(0, bits(atomic.name), shape, "u8")).astype(dtype)
        return (-1, ~one_bit) if atomic.operation == "and" else (0, one_bit)
    if atomic.operation == "min":
        return rising.size + 1, (rising.size - rising).astype(dtype)
    return 0, rising.astype(dtype)


def check_contended(atomic, space, bench):
    """In any order, each value that an operation stores is found by just one other, or is the last."""
    group = bench.group_size(GROUP)
    # A loop that retries takes time by the square of its rivals.
    count = group * (2 if "while" in atomic.first else bench.traits.crowd)
    crowd, shape = count if space == "global" else group, (ROUNDS, count)
    first, x = contending_operands(atomic, shape)
    start = np.full(count // crowd, first).astype(x.dtype)
    cells, compared, olds = start.copy(), np.zeros(shape, x.dtype), blank(shape, x.dtype)
    bench.run(count, group, cells, given(x), compared, olds, crowd, ROUNDS)

    def by_cell(values, one_more):
        rows = values.reshape(ROUNDS, -1, crowd).swapaxes(0, 1).reshape(len(start), -1)
        return np.sort(np.column_stack([rows, one_more]))

    found, stored = by_cell(olds, cells), by_cell(UPDATES[atomic.operation](olds, x, compared), start)
    for cell, k in np.argwhere(found != stored)[:1]:
        value = min(found[cell, k], stored[cell, k])
        yield (
            f"with {crowd} work-items on one cell, {value} was stored {np.sum(stored[cell] == value)} times "
            f"but found {np.sum(found[cell] == value)} times, so the operations were not atomic"
        )


def check(atomic, space, bench):
    faults = list(check_alone(atomic, bench))
    # A load followed by a store is not one operation.
    yield from faults if faults or "store" in atomic.function else check_contended(atomic, space, bench)


def case(atomic, space):
    fields = atomic._asdict() | {"cell": atomic.cell or atomic.name, "group": GROUP}
    source = SOURCE.format(before=BEFORE[space].format(**fields), after=AFTER[space], **fields)
    name = f"{atomic.function}-{atomic.name}-{space}"
    return Case(name, source, partial(check, atomic, space), needs_of(atomic.name) | atomic.needs)


def legacy(prefix, operation, name, space):
    arguments = {"inc": "cell", "dec": "cell", "cmpxchg": "cell, compared, x"}.get(operation, "cell, x")
    family, kind = (
        "int64" if bits(name) == 64 else f"{space}_int32",
        "extended" if operation in EXTENDED else "base",
    )
    needs = frozenset([f"cl_khr_{family}_{kind}_atomics"] if prefix == "atom" else [])
    return case(
        Atomic(f"{prefix}_{operation}", operation, name, f"{prefix}_{operation}({arguments})", needs), space
    )


def legacy_cases():
    for prefix, name in [("atomic", "int"), ("atomic", "uint")] + [
        ("atom", n) for n in ("int", "uint", "long", "ulong")
    ]:
        for space in BEFORE:
            yield from (legacy(prefix, operation, name, space) for operation in UPDATES)
    yield from (legacy("atomic", "xchg", "float", space) for space in BEFORE)


@pytest.mark.spec("OpenCL C 1.x Legacy Atomics")
@each_case(legacy_cases())
def test_legacy(case, verify):
    verify(case)


def newer_needs(name, space, explicit):
    """Every device of 3.0 has relaxed order in a work-group. The forms that name no order need more."""
    needs = {"OpenCL C 2.0"}
    if space == "global" or not explicit:
        needs.add("__opencl_c_atomic_scope_device")
    if not explicit:
        needs.add("__opencl_c_atomic_order_seq_cst")
    if bits(name) == 64:
        needs |= {"cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"}
    return frozenset(needs)


def newer_cases(name, space, explicit):
    scope = "memory_scope_device" if space == "global" else "memory_scope_work_group"
    suffix, needs = "_explicit" * explicit, newer_needs(name, space, explicit)

    def call(function, *arguments):
        orders = ["memory_order_relaxed"] * (2 if "compare" in function else 1)
        return f"atomic_{function}{suffix}({', '.join(['cell', *arguments, *[*orders, scope] * explicit])})"

    table = {f"fetch_{each}": (each, "", call(f"fetch_{each}", "x")) for each in ("add", "sub", *EXTENDED)}
    strong = call("compare_exchange_strong", "&compared", "x")
    weak = call("compare_exchange_weak", "&compared", "compared ^ x")
    # The operation, what comes first, and the old value
    table |= {
        "exchange": ("xchg", "", call("exchange", "x")),
        "store": ("xchg", f"compared = {call('load')}; {call('store', 'x')};", "compared"),
        "compare_exchange_weak": ("xor", f"while (!{weak});", "compared"),
        # The old value is spoilt if the function tells wrongly whether it stored.
        "compare_exchange_strong": (
            "cmpxchg", f"bool did = {strong};", "did == (compared == compareds[k]) ? compared : ~compared"
        ),
    }  # fmt: skip
    for function, (operation, first, old) in table.items():
        yield case(
            Atomic(f"atomic_{function}{suffix}", operation, name, old, needs, f"atomic_{name}", first), space
        )


FLAG = """
kernel void KERNEL(global atomic_flag *flags, global int *found) {
    global atomic_flag *flag = flags + get_group_id(0);
    for (int k = 0; k < 2; k++) {
        found[k * get_global_size(0) + get_global_id(0)] =
            atomic_flag_test_and_set_explicit(flag, memory_order_relaxed, memory_scope_work_group);
        barrier(CLK_GLOBAL_MEM_FENCE);
        if (get_local_id(0) == 0)
            atomic_flag_clear_explicit(flag, memory_order_relaxed, memory_scope_work_group);
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}"""


def check_flag(bench):
    group = bench.group_size(GROUP)
    found = blank((2, 4, group), "i4")
    bench.run(4 * group, group, np.zeros(4, "i4"), found)
    yield from differences("the work-items that found the flag clear", np.sum(found == 0, axis=2), 1)


def typed_cases():
    for name in ("int", "uint", "long", "ulong"):
        for space, explicit in product(BEFORE, (True, False) if bits(name) == 32 else (True,)):
            yield from newer_cases(name, space, explicit)
    yield Case("atomic_flag", FLAG, check_flag, frozenset(["OpenCL C 2.0"]))


@pytest.mark.spec("Atomic Functions")
@each_case(typed_cases())
def test_atomic_type(case, verify):
    verify(case)
