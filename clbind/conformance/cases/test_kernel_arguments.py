import pytest

import clbind as cl

from .common import ADD

pytestmark = pytest.mark.spec("Kernel Object Queries")


POINTERS = """
kernel __attribute__((reqd_work_group_size(4, 1, 1)))
void reverse(global volatile int *out, constant int *in, local int *scratch,
             global const int *restrict extra, uint n) {
    local int fixed[16];
    size_t i = get_local_id(0);
    scratch[i] = in[i];
    fixed[i] = extra ? extra[i] : n;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = scratch[3 - i] + fixed[3 - i];
}
"""


def test_argument_info(build):
    kernel = build(POINTERS).kernel("reverse")
    const, restrict = cl.KERNEL_ARG_TYPE_CONST, cl.KERNEL_ARG_TYPE_RESTRICT
    getters = kernel.arg_name, kernel.arg_type_name, kernel.arg_address_qualifier, kernel.arg_type_qualifier
    assert [tuple(getter(index) for getter in getters) for index in range(kernel.num_args)] == [
        ("out", "int*", cl.KERNEL_ARG_ADDRESS_GLOBAL, cl.KERNEL_ARG_TYPE_VOLATILE),
        ("in", "int*", cl.KERNEL_ARG_ADDRESS_CONSTANT, const),
        ("scratch", "int*", cl.KERNEL_ARG_ADDRESS_LOCAL, cl.KERNEL_ARG_TYPE_NONE),
        ("extra", "int*", cl.KERNEL_ARG_ADDRESS_GLOBAL, const | restrict),
        ("n", "uint", cl.KERNEL_ARG_ADDRESS_PRIVATE, cl.KERNEL_ARG_TYPE_NONE),
    ]
    assert {kernel.arg_access_qualifier(index) for index in range(5)} == {cl.KERNEL_ARG_ACCESS_NONE}


def test_type_names_are_spelt_as_specified(build):
    names = {"unsigned char": "uchar", "unsigned int": "uint", "float4": "float4", "pair": "pair"}
    names |= {"global unsigned short *": "ushort*", "local int2 *": "int2*", "global pair *": "pair*"}
    parameters = ", ".join(f"{each} a{index}" for index, each in enumerate(names))
    kernel = build(f"typedef struct {{ int a, b; }} pair; kernel void k({parameters}) {{}}").kernel("k")
    assert list(map(kernel.arg_type_name, range(len(names)))) == list(names.values())


def test_argument_info_of_images(images, build):
    kernel = build("kernel void k(read_only image3d_t a, write_only image2d_t b, sampler_t c) {}").kernel("k")
    assert [(kernel.arg_type_name(index), kernel.arg_access_qualifier(index)) for index in range(3)] == [
        ("image3d_t", cl.KERNEL_ARG_ACCESS_READ_ONLY),
        ("image2d_t", cl.KERNEL_ARG_ACCESS_WRITE_ONLY),
        ("sampler_t", cl.KERNEL_ARG_ACCESS_NONE),
    ]
    assert kernel.setf_format == "mma"


def test_required_work_group_size_is_reported(device, build):
    kernel = build(POINTERS).kernel("reverse")
    assert kernel.compile_work_group_size(device) == [4, 1, 1]
    assert 4 <= kernel.work_group_size(device) <= device.max_work_group_size
    assert build(ADD).kernel("add").compile_work_group_size(device) == [0, 0, 0]


def test_attributes(build):
    assert "reqd_work_group_size(4,1,1)" in build(POINTERS).kernel("reverse").attributes.replace(" ", "")


def test_local_mem_size_counts_the_arguments_that_are_set(device, build):
    kernel = build(POINTERS).kernel("reverse")
    kernel.set_local(2, 256)
    before = kernel.local_mem_size(device)
    kernel.set_local(2, 1280)
    assert before >= 256 and kernel.local_mem_size(device) == before + 1024


def test_kernel_without_parameters(build):
    assert build("kernel void idle(void) {}").kernel("idle").num_args == 0
