"""Pipes."""

import numpy as np
import pytest

import clbind as cl

from .common import download, upload
from .newer import need, newest_c

pytestmark = pytest.mark.spec("Pipes")

SOURCE = """
kernel void send(write_only pipe int out, global int *status) {
    int value = get_global_id(0) + 1;
    status[get_global_id(0)] = write_pipe(out, &value);
}
kernel void receive(read_only pipe int in, global int *values) {
    int value;
    values[get_global_id(0)] = read_pipe(in, &value) ? -1 : value;
}
kernel void count(read_only pipe int in, global int *sizes) {
    sizes[0] = get_pipe_num_packets(in);
    sizes[1] = get_pipe_max_packets(in);
}"""


@pytest.fixture
def run(ctx, device, queue, build):
    need(device, "pipes")

    def launch(name, pipe, items, length=None):
        out = upload(ctx, np.zeros(length or items, "i4"))
        build(SOURCE, newest_c(device)).kernel(name)(queue, items, None, pipe, out)
        return download(queue, out, "i4").tolist()

    return launch


def test_every_packet_arrives_once(ctx, run):
    pipe = ctx.pipe(0, 4, 64)
    assert run("send", pipe, 48) == [0] * 48
    assert sorted(run("receive", pipe, 48)) == list(range(1, 49))


def test_an_empty_pipe_gives_nothing(ctx, run):
    assert run("receive", ctx.pipe(0, 4, 8), 2) == [-1, -1]


def test_a_full_pipe_takes_nothing(ctx, run):
    pipe = ctx.pipe(0, 4, 8)
    assert run("send", pipe, 8) == [0] * 8
    assert run("send", pipe, 1)[0] < 0


def test_a_kernel_counts_the_packets(ctx, run):
    run("send", pipe := ctx.pipe(0, 4, 8), 3)
    assert run("count", pipe, 1, 2) == [3, 8]


@pytest.mark.spec("Pipe Object Queries")
def test_queries(ctx, device):
    need(device, "pipes")
    pipe = ctx.pipe(cl.MEM_READ_WRITE | cl.MEM_HOST_NO_ACCESS, 12, 5)
    assert (pipe.type, pipe.packet_size, pipe.max_packets) == (cl.MEM_OBJECT_PIPE, 12, 5)
    assert (pipe.context, cl.Memory.from_id(pipe.id)) == (ctx, pipe)
