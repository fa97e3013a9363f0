"""Random sequences of commands, right and wrong, against NumPy arrays that stand for the device's memory."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test
from support import download, upload

import clbind as cl

SOURCE = """kernel void stir(global uchar *data, uchar n) {
    data[get_global_id(0)] = data[get_global_id(0)] * 3 + n;
}"""
SIZE, EDGE = 64, 4

slots, seeds, flags = st.integers(0, 3), st.integers(0, 255), st.booleans()
offsets = st.integers(0, SIZE // 2) | st.integers(0, SIZE + 4)
origins = st.tuples(st.integers(0, 3), st.integers(0, 2), st.integers(0, 1))
regions = st.tuples(st.integers(1, 4), st.integers(1, 3), st.integers(1, 2))
pitches = st.sampled_from([(0, 0), (4, 0), (4, 16), (8, 32)])
corners, extents = st.tuples(*[st.integers(0, 2)] * 2), st.tuples(*[st.integers(1, 3)] * 2)
ungated = precondition(lambda machine: machine.gate is None)


def noise(seed, size):
    return np.random.default_rng(seed).integers(0, 256, size, "u1")


def indices(origin, region, pitch):
    row = pitch[0] or region[0]
    z, y, x = np.indices(region[::-1]).reshape(3, -1) + np.array(origin[::-1])[:, None]
    return x + y * row + z * (pitch[1] or row * region[1])


@contextmanager
def outcome(error):
    """The block raises this error before it changes the model, or else nothing."""
    if error:
        with pytest.raises(cl.OpenCLError, match=f": {error}: "):
            yield
    else:
        yield


class Machine(RuleBasedStateMachine):
    """Three buffers, a sub-buffer that is the tail of the first, and an image."""

    def __init__(self, program, device):
        super().__init__()
        self.ctx, self.kernel = program.context, program.kernel("stir")
        self.queue, self.step = self.ctx.queue(device), device.mem_base_addr_align // 8
        self.memory = noise(0, self.step + 4 * SIZE)  # all of it, so that one copy is a snapshot
        first, second, third, pixels = np.split(self.memory, [self.step + SIZE * n for n in (1, 2, 3)])
        self.buffers = [upload(self.ctx, model) for model in (first, second, third)]
        self.buffers.append(self.buffers[0].sub_buffer_region(0, self.step, SIZE))
        self.models, self.pixels = [first, second, third, first[self.step :]], pixels.reshape(EDGE, EDGE, 4)
        self.image = self.ctx.image2d(cl.MEM_COPY_HOST_PTR, cl.RGBA, cl.UNSIGNED_INT8, EDGE, EDGE, 0, pixels)
        self.gate = self.snapshot = self.arguments = None
        self.reads = []  # each one's event, destination and expected bytes

    def place(self, slot, offset=0):
        """A buffer, its model, and an offset that counts from its last SIZE bytes."""
        return self.buffers[slot], self.models[slot], len(self.models[slot]) - SIZE + offset

    @rule(
        slot=slots, offset=offsets, size=offsets, seed=seeds, stride=st.sampled_from([1, 2, -1]), block=flags
    )
    def write(self, slot, offset, size, seed, stride, block):
        (buffer, model, start), data = self.place(slot, offset), noise(seed, size)[::stride]
        with outcome(offset + len(data) > SIZE and "INVALID_VALUE"):
            self.queue.write_buffer(buffer, block and not self.gate, start, data, event=False)
            model[start : start + len(data)] = data

    @rule(slot=slots, offset=offsets, size=offsets, block=flags)
    def read(self, slot, offset, size, block):
        (buffer, model, start), data = self.place(slot, offset), bytearray(7)
        with outcome(offset + size > SIZE and "INVALID_VALUE"):
            event = self.queue.read_buffer(buffer, block and not self.gate, start, size, data)
            self.reads.append((event, data, model[start : start + size].tobytes()))

    @rule(
        slot=slots,
        offset=st.integers(0, 9),
        count=st.integers(0, 9),
        length=st.sampled_from([1, 4, 8]),
        seed=seeds,
    )
    def fill(self, slot, offset, count, length, seed):
        (buffer, model, start), pattern = self.place(slot, offset * length), noise(seed, length)
        with outcome((offset + count) * length > SIZE and "INVALID_VALUE"):
            self.queue.fill_buffer(buffer, pattern, start, count * length)
            model[start : start + count * length] = np.tile(pattern, count)

    @rule(src=slots, dst=slots, read_at=offsets, write_at=offsets, size=st.integers(0, 24))
    def copy(self, src, dst, read_at, write_at, size):
        (source, old, start), (target, new, end) = self.place(src, read_at), self.place(dst, write_at)
        old, new = old[start : start + size], new[end : end + size]
        outside = max(read_at, write_at) + size > SIZE
        with outcome("INVALID_VALUE" if outside else np.shares_memory(old, new) and "MEM_COPY_OVERLAP"):
            self.queue.copy_buffer(source, target, start, end, size)
            new[:] = old

    @rule(
        slot=slots,
        origin=origins,
        host_origin=origins,
        region=regions,
        pitch=pitches,
        host_pitch=pitches,
        writing=flags,
    )
    def move_rectangle(self, slot, origin, host_origin, region, pitch, host_pitch, writing):
        buffer, model, _ = self.place(slot)
        there, here = indices(origin, region, pitch), indices(host_origin, region, host_pitch)
        data, place = noise(slot, here.max() + 1), (*origin, *host_origin, *region, *pitch, *host_pitch)
        with outcome(there.max() >= len(model) and "INVALID_VALUE"):
            if writing:
                self.queue.write_buffer_rect(buffer, False, *place, data)
                model[there] = data[here]
            else:
                expected = data.copy()
                event = self.queue.read_buffer_rect(buffer, False, *place, data)
                expected[here] = model[there]
                self.reads.append((event, data, expected.tobytes()))

    @rule(
        src=st.integers(0, 2),
        dst=st.integers(0, 2),
        start=origins,
        end=origins,
        region=regions,
        pitch=pitches,
    )
    def copy_rectangle(self, src, dst, start, end, region, pitch):
        read, written = indices(start, region, pitch), indices(end, region, pitch)
        outside = read.max() >= len(self.models[src]) or written.max() >= len(self.models[dst])
        overlap = src == dst and np.isin(read, written).any()
        with outcome("INVALID_VALUE" if outside else overlap and "MEM_COPY_OVERLAP"):
            self.queue.copy_buffer_rect(
                self.buffers[src], self.buffers[dst], *start, *end, *region, *pitch, *pitch
            )
            self.models[dst][written] = self.models[src][read]

    @rule(
        slot=st.integers(1, 3), corner=corners, extent=extents, action=st.sampled_from(["fill", "to", "from"])
    )
    def use_image(self, slot, corner, extent, action):
        (x, y), (width, height), (buffer, model, _) = corner, extent, self.place(slot)
        part, place = self.pixels[y : y + height, x : x + width], (x, y, 0, width, height, 1)
        with outcome(max(x + width, y + height) > EDGE and "INVALID_VALUE"):
            if action == "fill":
                self.queue.fill_image(self.image, x, y, slot, 255, *place)
                part[:] = x, y, slot, 255
            elif action == "to":
                self.queue.copy_image_to_buffer(self.image, buffer, *place, 0)
                model[: part.size] = part.ravel()
            else:
                self.queue.copy_buffer_to_image(buffer, self.image, 0, *place)
                part[:] = model[: part.size].reshape(part.shape)

    @rule(slot=slots, count=st.integers(1, SIZE), n=seeds, event=flags)
    def call(self, slot, count, n, event):
        self.kernel(self.queue, count, 1, self.buffers[slot], n, event=event)
        self.models[slot][:count] = self.models[slot][:count] * 3 + n

    @rule(slot=slots, n=st.integers(-128, 255))
    def setf(self, slot, n):
        self.kernel.setf("mC", self.buffers[slot], n)
        self.arguments = self.buffers[slot], slot, n % 256

    @rule(count=st.integers(1, SIZE))
    def launch(self, count):
        buffer, slot, n = self.arguments or (None, 0, 0)
        with outcome(
            "INVALID_KERNEL_ARGS" if not buffer else buffer is not self.buffers[slot] and "INVALID_MEM_OBJECT"
        ):
            self.queue.nd_range_kernel(self.kernel, None, [count], [1])
            self.models[slot][:count] = self.models[slot][:count] * 3 + n

    @rule(slot=slots)
    def replace_wrapper(self, slot):
        with self.buffers[slot] as old:
            self.buffers[slot] = cl.Buffer.from_id(old.id)

    @ungated
    @rule(slot=slots, offset=st.integers(0, SIZE - 8), seed=seeds, block=flags)
    def map(self, slot, offset, seed, block):
        buffer, model, start = self.place(slot, offset)
        with self.queue.map_buffer(buffer, block, cl.MAP_READ | cl.MAP_WRITE, start, 8) as mapped:
            assert mapped[:] == model[start : start + 8].tobytes()
            mapped[:] = model[start : start + 8] = noise(seed, 8)
            with outcome("INVALID_OPERATION"):
                self.queue.fill_buffer(buffer, b"x", start + 7, 1)

    @ungated
    @rule()
    def close_gate(self):
        self.gate, self.snapshot = self.ctx.user_event(), (self.memory.copy(), len(self.reads))
        self.queue.barrier(self.gate)

    @precondition(lambda machine: machine.gate)
    @rule(succeed=flags)
    def end_gate(self, succeed):
        gate, self.gate = self.gate, None
        gate.set_status(cl.COMPLETE if succeed else -1)
        if not succeed:
            self.memory[:], earlier = self.snapshot
            while len(self.reads) > earlier:
                with outcome("EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST"):
                    self.reads.pop()[0].wait()

    @ungated
    @rule()
    def compare(self):
        while self.reads:
            event, data, expected = self.reads.pop()
            event.wait()
            assert bytes(data) == expected
        for buffer, model in zip(self.buffers, self.models, strict=True):
            assert download(self.queue, buffer).tobytes() == model.tobytes()
        self.queue.read_image(self.image, True, 0, 0, 0, EDGE, EDGE, 1, 0, 0, pixels := bytearray())
        assert pixels == self.pixels.tobytes()

    def teardown(self):
        if self.gate:
            self.end_gate(True)
        self.compare()


def test_commands_match_the_model(ctx, device):
    program = ctx.build_program(SOURCE)
    run_state_machine_as_test(
        lambda: Machine(program, device), settings=settings(max_examples=50, stateful_step_count=30)
    )
