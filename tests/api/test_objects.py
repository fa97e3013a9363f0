"""What every class has: `id`, `from_id`, equality, `repr`, `release` and `with`."""

import pytest
from support import download, upload

import clbind as cl
from clbind.conformance.cases.common import ADD, COPY, RGBA8, SHAPES, refused

# How to make each, the query to try it with, its error code, and a part of its repr.
KINDS = {
    cl.Platform: (lambda ctx: ctx.devices[0].platform, cl.PLATFORM_NAME, cl.INVALID_PLATFORM, "'"),
    cl.Device: (lambda ctx: ctx.devices[0], cl.DEVICE_NAME, cl.INVALID_DEVICE, "'"),
    cl.Context: (lambda ctx: cl.context(None, ctx.devices), cl.CONTEXT_DEVICES, cl.INVALID_CONTEXT, "on '"),
    cl.Queue: (lambda ctx: ctx.queue(*ctx.devices), cl.QUEUE_DEVICE, cl.INVALID_COMMAND_QUEUE, "on '"),
    cl.BufferObj: (lambda ctx: ctx.buffer(0, 12), cl.MEM_SIZE, cl.INVALID_MEM_OBJECT, "12 bytes"),
    cl.Buffer: (
        lambda ctx: ctx.buffer(0, 12).sub_buffer_region(0, 0, 8),
        cl.MEM_SIZE, cl.INVALID_MEM_OBJECT, "8 bytes",
    ),
    **{
        kind: (
            lambda ctx, shape=shape: shape.image(ctx, shape.pixels()),
            cl.MEM_TYPE, cl.INVALID_MEM_OBJECT, "RGBA UNSIGNED_INT8",
        )
        for kind, shape in SHAPES.items()
    },
    cl.Sampler: (
        lambda ctx: ctx.sampler(False, cl.ADDRESS_CLAMP, cl.FILTER_NEAREST),
        cl.SAMPLER_FILTER_MODE, cl.INVALID_SAMPLER, "ADDRESS_CLAMP FILTER_NEAREST",
    ),
    cl.Program: (lambda ctx: ctx.program_with_source(ADD), cl.PROGRAM_SOURCE, cl.INVALID_PROGRAM, "source"),
    cl.Kernel: (None, cl.KERNEL_FUNCTION_NAME, cl.INVALID_KERNEL, "'add'"),
    cl.Event: (
        lambda ctx: ctx.queue(*ctx.devices).marker(), cl.EVENT_COMMAND_TYPE, cl.INVALID_EVENT, "MARKER"
    ),
    cl.UserEvent: (lambda ctx: ctx.user_event(), cl.EVENT_COMMAND_TYPE, cl.INVALID_EVENT, "COMMAND_USER"),
}  # fmt: skip


@pytest.fixture(params=KINDS, ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


@pytest.fixture
def made(request, ctx, build, kind):
    if issubclass(kind, cl.Image | cl.Sampler):
        request.getfixturevalue("images")
    return build(ADD).kernel("add") if kind is cl.Kernel else KINDS[kind][0](ctx)


def test_from_id_gives_an_equal_wrapper_of_the_most_specific_class(ctx, kind, made):
    assert type(made) is kind and type(made.id) is int
    for base in kind.__mro__:
        if base is not cl.Object and getattr(cl, base.__name__, None) is base:
            twin = base.from_id(made.id)
            assert type(twin) is kind and twin is not made
            assert twin == made and hash(twin) == hash(made)
    assert made != made.id and made != ctx


def test_from_id_keeps_the_object_after_the_original_is_released(kind, made):
    query = KINDS[kind][1]
    twin, answer = kind.from_id(made.id), made.info(query)
    made.release()
    assert twin.info(query) == answer


def test_with_releases_and_a_second_release_is_harmless(kind, made):
    _, query, code, _ = KINDS[kind]
    with made as entered:
        assert entered is made
    made.release()
    assert repr(made) == f"<clbind.{kind.__name__}, released>"
    with refused(code):
        made.info(query)


def test_repr_names_the_class_and_describes_the_object(kind, made):
    assert repr(made).startswith(f"<clbind.{kind.__name__} ") and repr(made).endswith(f" at {made.id:#x}>")
    assert KINDS[kind][3] in repr(made)


def test_busy_objects_in_a_garbage_cycle(child):
    """The collector runs a cycle's finalisers in any order, and those of queues and mappings use handles."""
    code = """
        import gc
        from support import eventually
        buffer = ctx.buffer_sv(cl.MEM_COPY_HOST_PTR, bytes(64))
        for number in range(20):
            busy = ctx.queue(device)
            cycle = [busy, busy.map_buffer(ctx.buffer(0, 64)), busy.fill_buffer(buffer, b"x", number, 1)]
            cycle.append(cycle)
            del busy, cycle
            gc.collect()
        data = bytearray()
        eventually(lambda: queue.read_buffer(buffer, True, 0, 64, data) and data.count(b"x") == 20)
        print("survived")
    """
    assert child(code).stdout == "survived\n"


@pytest.mark.parametrize("kind", ["image1d_buffer_t", "image1d_t"])
def test_arguments_dropped_before_their_kernel_runs(ctx, queue, build, kind):
    sampled = "sampler, 9" if kind == "image1d_t" else "1"  # Clamping makes 9 the last pixel too.
    source = f"""kernel void peek(read_only {kind} image, sampler_t sampler, global uint *out) {{
        *out = read_imageui(image, {sampled}).x;
    }}"""
    gate, out, pixels = ctx.user_event(), ctx.buffer(0, 4), bytes([1, 0, 0, 0, 77, 0, 0, 0])
    if kind == "image1d_t":
        image = ctx.image(COPY, *RGBA8, cl.MEM_OBJECT_IMAGE1D, 2, 0, data=pixels)
    else:
        image = ctx.image(0, *RGBA8, cl.MEM_OBJECT_IMAGE1D_BUFFER, 2, 0, data=upload(ctx, pixels))
    sampler = ctx.sampler(False, cl.ADDRESS_CLAMP_TO_EDGE, cl.FILTER_NEAREST)
    build(source).kernel("peek")(queue, 1, None, image, sampler, out, wait=[gate], event=False)
    del image, sampler
    successors = [
        (ctx.buffer(0, 8), ctx.sampler(False, cl.ADDRESS_CLAMP, cl.FILTER_NEAREST)) for _ in range(9)
    ]
    gate.set_status(cl.COMPLETE)
    assert download(queue, out, "u4") == 77 and successors
