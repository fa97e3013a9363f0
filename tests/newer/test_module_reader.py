"""The reader of SPIR-V, with no driver. `FUZZ_ROUNDS=100000` makes the fuzzing thorough."""

import os
import random
import struct
from array import array
from contextlib import suppress

import pytest
from newer.modules import LATER, PARAMETERS, VARIED, spirv_of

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
