"""The work-item functions, barriers, asynchronous copies and the work-group's collective functions."""

from functools import partial
from math import prod

import numpy as np
import pytest

from . import samples
from .bench import Case, blank, differences, each_case, given
from .scalars import DTYPES, REALS, SCALARS, WIDTHS, limits, needs_of, padded, raw, vector

NEWER = frozenset(["OpenCL C 2.0"])

# What each function returns along a dimension, from the work-item's place and the launch's sizes and offset.
PLACES = {
    "get_global_id(d)": lambda at, size, group, offset: at + offset,
    "get_global_size(d)": lambda at, size, group, offset: size,
    "get_global_offset(d)": lambda at, size, group, offset: offset,
    "get_local_id(d)": lambda at, size, group, offset: at % group,
    "get_local_size(d)": lambda at, size, group, offset: group,
    "get_group_id(d)": lambda at, size, group, offset: at // group,
    "get_num_groups(d)": lambda at, size, group, offset: size // group,
}


def linear(at, size):
    return at[:, :1] + size[0] * (at[:, 1:2] + size[1] * at[:, 2:3])


NEWER_PLACES = {
    "get_enqueued_local_size(d)": lambda at, size, group, offset: group,
    "get_global_linear_id()": lambda at, size, group, offset: linear(at, size),
    "get_local_linear_id()": lambda at, size, group, offset: linear(at % group, group),
}
LAUNCHES = [
    ((66,), (6,), (0,)),
    ((66,), (6,), (2**31 + 5,)),
    ((12, 10), (3, 2), (7, 1000)),
    ((6, 12, 10), (2, 3, 5), (3, 0, 9)),
]

# Each work-item tells its place with the functions under test, so they must agree with each other too.
PLACE = """
kernel void KERNEL(global uint *out, uint nx, uint ny, uint nz, uint dimensions) {{
    uint x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    uint z = get_global_id(2) - get_global_offset(2);
    if (x >= nx || y >= ny || z >= nz) return;
    out += 8 * (x + nx * (y + ny * z));
    for (uint d = 0; d < dimensions; d++) out[d] = {call};
    {constant}
}}"""


def check_place(call, true, beyond, bench):
    """The index is first a variable and then a constant. Only a check `beyond` looks at index 3."""
    for sizes, group, offset in LAUNCHES:
        group = group if bench.group_size(prod(group)) == prod(group) else (1,) * len(group)
        size, local, start = (
            np.array([*each, *[rest] * 4][:4]) for each, rest in ((sizes, 1), (group, 1), (offset, 0))
        )
        out = blank((prod(sizes), 2, 4), "u4")
        bench.run(sizes, group, out, *size[:3].tolist(), 3 + beyond, offset=offset)
        at = np.indices(size[::-1])[::-1].reshape(4, -1).T
        expected = np.broadcast_to(true(at, size, local, start) if true else len(sizes), at.shape)
        part, launch = slice(3, 4) if beyond else slice(3), f"of {sizes} in groups of {group} from {offset}"
        for form, kind in enumerate(("variable", "constant")):
            yield from differences(
                f"{call} with a {kind} d, by work-item and d, {launch}", out[:, form, part], expected[:, part]
            )


def place_case(call, true, needs=frozenset(), beyond=False):
    constant = " ".join(f"out[{4 + d}] = {call.replace('(d)', f'({d})')};" for d in range(3 + beyond))
    name = call.partition("(")[0] + "-past_the_dimensions" * beyond
    return Case(
        name, PLACE.format(call=call, constant=constant), partial(check_place, call, true, beyond), needs
    )


@pytest.mark.spec("Work-Item Functions")
@each_case([
    place_case("get_work_dim()", None),
    *(place_case(call, true, beyond=beyond) for call, true in PLACES.items() for beyond in (False, True)),
    *(place_case(call, true, NEWER) for call, true in NEWER_PLACES.items()),
])  # fmt: skip
def test_work_item(case, verify):
    verify(case)


MOST = 256
EXCHANGE = """
kernel void KERNEL(global uint *data, global uint *scratch, uint rounds) {{
    local uint in_local[{most}];
    size_t size = get_local_size(0) * get_local_size(1), start = get_group_id(0) * size;
    size_t me = get_local_id(0) + get_local_size(0) * get_local_id(1);
    global uint *in_global = scratch + start;
    uint value = data[start + me];
    {body}
    data[start + me] = value;
}}"""
STEP = """{shared}[me] = value;
    {barrier};
    value = 3 * value + {shared}[size - 1 - me] + {shared}[(me + 1) % size];
    {barrier};"""
# Where the step stands, and how often the work-group with each number takes it in 3 rounds.
FLOWS = {
    "straight": ("{step} {step}", lambda group: 2),
    "loop": ("for (uint k = 0; k < rounds + get_group_id(0); k++) {{ {step} }}", lambda group: 3 + group),
    "branch": (
        "if (get_group_id(0) % 2) {{ {step} }} else if (rounds == 3) {{ {step} {step} }}",
        lambda group: 2 - group % 2,
    ),
}


def check_exchange(steps, bench):
    large = bench.group_size(MOST)
    for group in ((large, 1), (5, 3) if large >= 16 else (1, 1)):
        start = samples.random_bits("uint", (4, prod(group)))
        data = start.copy()
        bench.run((4 * group[0], group[1]), group, data, blank(data.shape, "u4"), 3)
        for number, values in enumerate(start):
            for _ in range(steps(number)):
                values[:] = 3 * values + values[::-1] + np.roll(values, -1)
        yield from differences(f"values passed between work-items in groups of {group}", data, start)


def barrier_cases():
    fences = {"local": "CLK_LOCAL_MEM_FENCE", "global": "CLK_GLOBAL_MEM_FENCE"}
    for function, needs in (("barrier", frozenset()), ("work_group_barrier", NEWER)):
        for space, flag in fences.items():
            for flow, (body, steps) in FLOWS.items():
                flags = " | ".join(fences.values()) if flow == "branch" else flag
                step = STEP.format(shared=f"in_{space}", barrier=f"{function}({flags})")
                source = EXCHANGE.format(most=MOST, body=body.format(step=step))
                yield Case(f"{function}-{space}-{flow}", source, partial(check_exchange, steps), needs)


def fence_case(function):
    """A fence promises nothing that can be seen between work-items, but it must build and do no harm."""
    both = "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE"
    step = STEP.format(shared="in_local", barrier=f"{function}({both}); barrier({both})")
    return Case(function, EXCHANGE.format(most=MOST, body=step), partial(check_exchange, lambda group: 1))


@pytest.mark.spec("Synchronization Functions")
@each_case([*barrier_cases(), *map(fence_case, ("mem_fence", "read_mem_fence", "write_mem_fence"))])
def test_barrier(case, verify):
    verify(case)


ASYNC_COPIES = "Async Copies From Global to Local Memory, Local to Global Memory, and Prefetch"
ROOM = 48  # the vectors of local memory, which the largest type must find in any device
# The work-items themselves make the one half of each trip, so that two faults cannot cancel.
COPIES = """
kernel void KERNEL(global const uchar *data, global uchar *out, uint count, uint stride) {{
    local {widest} room[{room}];
    size_t me = get_local_id(0), step = get_local_size(0);
    event_t events[2];
    {body}
}}"""
ROUND_TRIP = """{{
        global const {kind} *from = (global const {kind} *)data + 1;
        global {kind} *inward = (global {kind} *)(out + {inward});
        global {kind} *outward = (global {kind} *)(out + {outward});
        local {kind} *near = (local {kind} *)room;
        for (size_t k = me; k < {room}; k += step) near[k] = inward[k];
        prefetch(from, (size_t)count);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        events[0] = {function}(near + 1, from, 1{stride}, 0);
        events[0] = {function}(near + 2, from + stride, count - 1{stride}, events[0]);
        wait_group_events(1, events);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (size_t k = me; k < {room}; k += step) {{ inward[k] = near[k]; near[k] = from[k]; }}
        barrier(CLK_LOCAL_MEM_FENCE);
        events[0] = {function}(outward + 1, near, count - 1{stride}, 0);
        events[1] = {function}(outward + 1 + (count - 1) * stride, near + count - 1, 1{stride}, 0);
        wait_group_events(2, events);
        barrier(CLK_LOCAL_MEM_FENCE);
    }}"""
SPAN = 3 * ROOM  # the vectors of global memory for each direction


def check_copies(name, strided, bench):
    data = samples.random_bits(name, 16 * SPAN)
    for count, stride in ((37, 3 if strided else 1), (2, 7 if strided else 1)):
        out = blank((len(WIDTHS), 2, 16 * SPAN), data.dtype)
        untouched, group = raw(out).flat[0], bench.group_size(16)
        bench.run(group, group, given(data), out, count, stride)
        for width, results in zip(WIDTHS, raw(out), strict=True):
            source = raw(data).reshape(-1, padded(width))[1:]
            actual = results.reshape(2, -1, padded(width))
            expected = np.full_like(actual, untouched)
            expected[0, 1 : 1 + count] = source[: count * stride : stride]
            expected[1, 1 : 1 + count * stride : stride] = source[:count]
            for way, found, wanted in zip(("to", "from"), actual, expected, strict=True):
                what = f"the bits of {count} {vector(name, width)} copied {way} local memory, stride {stride}"
                yield from differences(what, found[:, :width], wanted[:, :width])


def copy_case(function, name):
    strided, size = "strided" in function, 16 * SPAN * DTYPES[name].itemsize
    trips = [
        ROUND_TRIP.format(
            kind=vector(name, width), function=function, stride=", stride" * strided, room=ROOM,
            inward=2 * number * size, outward=(2 * number + 1) * size,
        )
        for number, width in enumerate(WIDTHS)
    ]  # fmt: skip
    source = COPIES.format(widest=vector(name, 16), room=ROOM, body="\n    ".join(trips))
    return Case(f"{function}-{name}", source, partial(check_copies, name, strided), needs_of(name))


@pytest.mark.spec(ASYNC_COPIES)
@each_case(
    copy_case(function, name)
    for name in SCALARS
    for function in ("async_work_group_copy", "async_work_group_strided_copy")
)
def test_copy(case, verify):
    verify(case)


PREFETCH = """
kernel void KERNEL(global const int *data, global int *out, uint count) {
    prefetch(data, count);
    out[get_global_id(0)] = data[get_global_id(0)];
}"""


def check_prefetch(bench):
    data, out = given(samples.random_bits("int", 64)), blank(64, "i4")
    bench.run(64, None, data, out, 64)
    yield from differences("the data after a prefetch", out, data)


@pytest.mark.spec(ASYNC_COPIES)
@each_case([Case("uint_count", PREFETCH, check_prefetch)])
def test_prefetch(case, verify):
    verify(case)


def collectives(name):
    """Each call, and its results from a row of operands for each work-group."""
    least, most = (-np.inf, np.inf) if name in REALS else limits(name)
    table = {"work_group_broadcast(x, get_local_size(0) / 2)": lambda x: x[:, [x.shape[1] // 2]]}
    for word, function, identity in (
        ("add", np.add, 0),
        ("min", np.minimum, most),
        ("max", np.maximum, least),
    ):
        scan = partial(function.accumulate, axis=1, dtype=DTYPES[name])
        table[f"work_group_reduce_{word}(x)"] = lambda x, scan=scan: scan(x)[:, -1:]
        table[f"work_group_scan_inclusive_{word}(x)"] = scan
        table[f"work_group_scan_exclusive_{word}(x)"] = lambda x, scan=scan, first=identity: np.insert(
            scan(x)[:, :-1], 0, first, axis=1
        )
    if name == "int":
        table["work_group_all(x) != 0"] = lambda x: x.all(axis=1, keepdims=True)
        table["work_group_any(x) != 0"] = lambda x: x.any(axis=1, keepdims=True)
    return table


def check_collective(call, true, name, bench):
    size = bench.group_size(37)
    # Sums of these are exact in any order, and those of a signed type stay in its range.
    x = samples.generator().integers(-50, 50, (8, size)).astype(DTYPES[name])
    x *= 1 if name in REALS else 2 ** (8 * x.itemsize - 13) + 1
    x[:2], x[2:4] = 0, 1
    x[1, -1], x[3, -1] = 1, 0
    out = blank(x.shape, x.dtype)
    bench.run(x.size, size, given(x), out)
    yield from differences(f"{call}, by work-group and work-item", out, true(x))


def collective_cases(name):
    needs = NEWER | needs_of(name) | {"__opencl_c_work_group_collective_functions"}
    for call, true in collectives(name).items():
        source = f"""
kernel void KERNEL(global const {name} *xs, global {name} *out) {{
    {name} x = xs[get_global_id(0)];
    out[get_global_id(0)] = {call};
}}"""
        yield Case(
            f"{call.partition('(')[0]}-{name}", source, partial(check_collective, call, true, name), needs
        )


@pytest.mark.spec("Work-group Collective Functions")
@each_case(case for name in ("int", "uint", "long", "ulong", *REALS) for case in collective_cases(name))
def test_collective(case, verify):
    verify(case)
