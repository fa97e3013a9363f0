"""What the cases of OpenCL 2.0 and later share."""

import struct

import pytest


def need(device, *features):
    """Skip unless the device has these `optional_features`."""
    if lacking := [name for name in features if name not in device.optional_features]:
        pytest.skip(f"the device lacks {', '.join(lacking)}")


def version_of(device):
    return tuple(map(int, device.version.split()[1].split(".")))


def need_version(device, major, minor):
    if version_of(device) < (major, minor):
        pytest.skip(f"the device lacks OpenCL {major}.{minor}")


def newest_c(device):
    """The build option for the newest OpenCL C."""
    need_version(device, 2, 0)
    return "-cl-std=CL3.0" if version_of(device) >= (3, 0) else "-cl-std=CL2.0"


def assemble(instructions, bound):
    """A SPIR-V 1.0 module. Each instruction is an opcode, then numbers and strings."""
    words = [0x07230203, 0x10000, 0, bound, 0]
    for opcode, *operands in instructions:
        body = []
        for each in operands:
            if isinstance(each, str):
                body += struct.unpack(
                    f"<{len(each) // 4 + 1}I", each.encode().ljust(len(each) // 4 * 4 + 4, b"\0")
                )
            else:
                body.append(each)
        words += (len(body) + 1) << 16 | opcode, *body
    return struct.pack(f"={len(words)}I", *words)


def adding_module(address_bits=64):
    """`kernel void add(global int *out, int amount) { *out = NEGATE ? -(amount + EXTRA) : amount + EXTRA; }`

    EXTRA is the specialisation constant 3, by default 100, and NEGATE is 4, by default false.
    """
    void, boolean, integer, pointer, signature, extra, negate = range(1, 8)
    kernel, out, amount, start, total, negative, chosen, bound = range(8, 16)
    instructions = [
        (17, 4), (17, 6), (17, 11),  # the capabilities Addresses, Kernel and Int64
        (14, address_bits // 32, 2),  # the memory model
        (15, 6, kernel, "add"),  # the entry point
        (5, out, "out"), (5, amount, "amount"),  # names
        (71, extra, 1, 3), (71, negate, 1, 4),  # the constants' ids
        (19, void), (20, boolean), (21, integer, 32, 0), (32, pointer, 5, integer),  # types
        (33, signature, void, pointer, integer),
        (50, integer, extra, 100), (49, boolean, negate),  # the constants
        (54, void, kernel, 0, signature), (55, pointer, out), (55, integer, amount), (248, start),
        (128, integer, total, amount, extra),  # add
        (126, integer, negative, total),  # negate
        (169, integer, chosen, negate, negative, total),  # select
        (62, out, chosen),  # store
        (253,), (56,),  # return, and end
    ]  # fmt: skip
    return assemble(instructions, bound)
