"""The reader of SPIR-V, with no driver. `FUZZ_ROUNDS=100000` makes the fuzzing thorough."""

import os
import random
import struct
from array import array
from contextlib import nullcontext, suppress

import pytest
from newer.modules import BUILT_INS, LATER, PARAMETERS, VARIED, spirv_of

from clbind._core.spirv.module import Module
from clbind._core.spirv.reader import Damage
from clbind.conformance.cases.newer import adding_module, assemble

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 250))
PREAMBLE = [(17, 4), (17, 6), (14, 2, 2)]
SOURCES = {"parameters": (PARAMETERS, ""), "varied": (VARIED, ""), "later": (LATER, " -cl-std=CL2.0")}


@pytest.mark.parametrize("options, version", [("-O2", "1.0"), ("-O0", "1.2"), ("-O1 -g", "1.4")])
@pytest.mark.parametrize("name", SOURCES)
def test_what_clang_makes_is_accepted(name, options, version):
    source, standard = SOURCES[name]
    assert Module(spirv_of(source, options + standard, version)).kernels.keys() & {"numbers", name}


@pytest.mark.parametrize("options", ["-O0", "-O2"])
def test_every_family_of_built_in_functions_is_accepted(options):
    assert len(Module(spirv_of(BUILT_INS, f"{options} -cl-std=CL2.0", "1.4")).kernels) >= 3


def test_structs_are_laid_out_as_opencl_c_does():
    _, _, record, tight, either = (kind for _, kind in Module(spirv_of(PARAMETERS)).kernels["compound"])
    assert (record.size, [field.offset for field in record.fields]) == (48, [0, 16, 32, 40])
    assert (tight.size, [field.offset for field in tight.fields]) == (5, [0, 1])
    assert (either.size, either.keyword) == (4, "union")


@pytest.mark.parametrize("options", ["-O0", "-O2"])
def test_a_pipes_packets_are_measured(options):
    source = """void pass(read_only pipe short3 in) { short3 x; read_pipe(in, &x); }
        kernel void k(read_only pipe short3 a, write_only pipe int b, read_only pipe int unused) {
            pass(a);
            int x = 1;
            write_pipe(b, reserve_write_pipe(b, 1), 0, &x);
        }"""
    arguments = Module(spirv_of(source, f"{options} -cl-std=CL2.0")).kernels["k"]
    assert [kind and kind.size for _, kind in arguments] == [8, 4, None]


def test_either_byte_order_is_read():
    (words := array("I", adding_module())).byteswap()
    assert Module(words.tobytes()).data == adding_module()


def test_every_truncation_is_damage():
    small, large = adding_module(), spirv_of(VARIED)
    for data in [small[:end] for end in range(len(small))] + [
        large[:end] for end in range(0, len(large), 52)
    ]:
        with pytest.raises(Damage):
            Module(data)


@pytest.mark.parametrize("old, new, cause", [
    ((2 << 16 | 17, 6), (2 << 16 | 17, 1), "Vulkan"),
    ((5 << 16 | 128,), (5 << 16 | 129,), "operands that do not fit"),  # a float's addition of integers
    ((5 << 16 | 128,), (5 << 16 | 9000,), "none of OpenCL's"),
    ((3 << 16 | 62, 9, 14), (3 << 16 | 62, 14, 9), "operands that do not fit"),  # a store the wrong way round
    ((3 << 16 | 62, 9, 14), (3 << 16 | 62, 9, 99), "nothing defines"),
    ((3 << 16 | 62, 9, 14), (3 << 16 | 62, 9, 3), "cannot use the id 3"),  # a type as a value
    ((2 << 16 | 248, 11), (2 << 16 | 248, 10), "defines the id 10 again"),
    ((1 << 16 | 253,), (1 << 16 | 0,), "out of place"),  # a block with no end
    ((1 << 16 | 253,), (253,), "has 0 words"),
])  # fmt: skip
def test_damage_is_named(old, new, cause):
    damaged = adding_module().replace(array("I", old).tobytes(), array("I", new).tobytes())
    with pytest.raises(Damage, match=cause):
        Module(damaged)


VOID, BOOL, INT, FLOAT, PAIR, TO_PAIR, TO_INT, TO_GLOBAL, SIGNATURE = range(1, 10)
YES, ONE, LIBRARY, KERNEL, START, LOCAL = range(10, 16)


def module_with(declarations=(), body=()):
    """A kernel with these instructions, whose own ids are from 20 on."""
    return assemble([
        *PREAMBLE, (11, LIBRARY, "OpenCL.std"), (15, 6, KERNEL, "k"), (19, VOID), (20, BOOL),
        (21, INT, 32, 0), (22, FLOAT, 32), (30, PAIR, INT, INT), (32, TO_PAIR, 7, PAIR), (32, TO_INT, 7, INT),
        (32, TO_GLOBAL, 5, INT), (33, SIGNATURE, VOID), (41, BOOL, YES), (43, INT, ONE, 1), *declarations,
        (54, VOID, KERNEL, 0, SIGNATURE), (248, START), (59, TO_PAIR, LOCAL, 7), *body, (253,), (56,),
    ], 1 << 20)  # fmt: skip


def after_a_branch(*instructions):
    """These follow a block 20 that may be skipped, and that defines the id 22."""
    return [(250, YES, 20, 21), (248, 20), (128, INT, 22, ONE, ONE), (249, 21), (248, 21), *instructions]


# Each has a sound instruction, and its damaged twin.
DECLARATIONS = {
    "source language": ((3, 3, 120), (3, 131, 120)),
    "operands of a mode": ((16, KERNEL, 31), (16, KERNEL, 30)),
    "operands of a decoration": ((71, LOCAL, 44, 4), (71, LOCAL, 44)),
    "alignment": ((71, LOCAL, 44, 4), (71, LOCAL, 44, 6)),
    "trait of a function": ((71, LOCAL, 38, 5), (71, KERNEL, 38, 5)),
    "no group": ((71, LOCAL, 22), (74, LOCAL, ONE)),
    "void field": ((30, 20, INT), (30, 20, VOID)),
    "pixel type": ((25, 20, VOID, 1, 0, 0, 0, 0, 0), (25, 20, TO_INT, 1, 0, 0, 0, 0, 0)),
    "vector of pointers": ((23, 20, INT, 2), (23, 20, TO_INT, 2)),
    "null function": ((46, INT, 20), (46, SIGNATURE, 20)),
    "missing field": ((44, PAIR, 20, ONE, ONE), (44, PAIR, 20, ONE)),
    "constant operation": ((52, INT, 20, 126, ONE), (52, INT, 20, 126, 99)),
}
BODIES = {
    "memory mask": ([(61, PAIR, 20, LOCAL, 2, 4)], [(61, PAIR, 20, LOCAL, 8, 4)]),
    "computed field": (
        [(128, INT, 20, ONE, ONE), (65, TO_INT, 21, LOCAL, ONE)],
        [(128, INT, 20, ONE, ONE), (65, TO_INT, 21, LOCAL, 20)],
    ),
    "type of a cast": ([(124, FLOAT, 20, ONE)], [(124, PAIR, 20, ONE)]),
    "space of a field": ([(65, TO_INT, 20, LOCAL, ONE)], [(65, TO_GLOBAL, 20, LOCAL, ONE)]),
    "space of a cast": ([(124, TO_INT, 20, LOCAL)], [(121, TO_INT, 20, LOCAL)]),
    "function as a value": ([(83, INT, 20, ONE)], [(83, INT, 20, KERNEL)]),
    "library's types": ([(12, INT, 20, LIBRARY, 141, ONE)], [(12, INT, 20, LIBRARY, 57, ONE)]),
    "library's operands": ([(12, INT, 20, LIBRARY, 156, ONE, ONE)], [(12, INT, 20, LIBRARY, 156, ONE)]),
    "group operation": ([(264, INT, 20, ONE, 0, ONE)], [(264, INT, 20, ONE, 9, ONE)]),
    "atomic on a number": ([(232, INT, 20, LOCAL, ONE, ONE)], [(232, INT, 20, ONE, ONE, ONE)]),
    "skipped value": (after_a_branch((126, INT, 23, ONE)), after_a_branch((126, INT, 23, 22))),
    "phi": (
        after_a_branch((245, INT, 23, 22, 20, ONE, START)),
        after_a_branch((245, INT, 23, ONE, 20, 22, START)),
    ),
    "branch to the start": ([(249, 20), (248, 20)], [(249, START), (248, 20)]),
}


@pytest.mark.parametrize("name", DECLARATIONS | BODIES)
def test_damage_that_would_crash_a_compiler(name):
    sound, damaged = (
        module_with(body=each) if name in BODIES else module_with([each])
        for each in (DECLARATIONS | BODIES)[name]
    )
    assert list(Module(sound).kernels) == ["k"]
    with pytest.raises(Damage):
        Module(damaged)


def test_dominance_agrees_with_a_search_of_the_paths():
    rng, verdicts = random.Random(1), set()
    for _ in range(300):
        labels = range(20, 20 + rng.randrange(2, 14))
        targets = {each: rng.choices(range(each + 1, labels.stop + 1)[:3], k=2) for each in labels}
        maker, user = sorted(rng.sample(labels, 2))
        body, reached = [(249, 20)], {20} - {maker}  # without passing the maker
        for each in labels:
            own = {maker: [(126, INT, 98, ONE)], user: [(126, INT, 99, 98)]}.get(each, [])
            body += (248, each), *own, (250, YES, *targets[each])
            reached |= set(targets[each]) - {maker} if each in reached else set()
        verdicts.add(is_damaged := user in reached)
        with pytest.raises(Damage, match="before the id 98") if is_damaged else nullcontext():
            Module(module_with(body=[*body, (248, labels.stop)]))
    assert verdicts == {False, True}


def mutated(data, rng):
    words = array("I", data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        here, there = rng.randrange(len(words)), rng.randrange(len(words))
        match rng.randrange(6):
            case 0:
                words[here] ^= 1 << rng.randrange(32)
            case 1:
                words[here] = rng.choice([0, 0xFFFFFFFF, rng.randrange(words[3] % 999 + 1)])
            case 2:
                words[here] = words[here] & 0xFFFF0000 | rng.choice([rng.randrange(410), 5632])
            case 3:
                words[here], words[there] = words[there], words[here]
            case 4:
                del words[here : here + rng.randrange(8)]
            case 5:
                words[here:here] = words[there : there + (words[there] >> 16) % 16]
    return words.tobytes()


@pytest.mark.parametrize("name", [*SOURCES, "tiny"])
def test_fuzzing_raises_nothing_but_damage(name):
    data = spirv_of(SOURCES[name][0], "-O2" + SOURCES[name][1]) if name in SOURCES else adding_module()
    rng, accepted = random.Random(name), 0
    for _ in range(ROUNDS * (1 if name in SOURCES else 10)):
        with suppress(Damage):
            accepted += bool(Module(mutated(data, rng)))
    assert 0 < accepted < ROUNDS * (0.4 if name in SOURCES else 4)  # Names and constants may be anything.


@pytest.mark.parametrize(
    "level", [lambda n: (30, n, n - 1, n - 1), lambda n: (30, n, n - 1), lambda n: (28, n, n - 1, 3)]
)
def test_deeply_nested_types_do_not_blow_up(level):
    top = 5000
    types = [(19, 1), (21, 2, 32, 0), (43, 2, 3, 1), (30, 4, 2), *map(level, range(5, top + 1))]
    pointer, signature, kernel, value, start = range(top + 1, top + 6)
    module = Module(assemble([
        *PREAMBLE, (15, 6, kernel, "k"), (71, value, 38, 2), *types, (32, pointer, 7, top),
        (33, signature, 1, pointer), (54, 1, kernel, 0, signature), (55, pointer, value), (248, start),
        (253,), (56,),
    ], top + 6))  # fmt: skip
    [(_, kind)] = module.kernels["k"]
    assert kind is None or (kind.size, kind.sole_scalar) in [(4, "int"), (4, "")]


def test_a_huge_bound_costs_nothing():
    data = bytearray(adding_module())
    struct.pack_into("=I", data, 12, 0xFFFFFFFF)
    assert list(Module(bytes(data)).kernels) == ["add"]
