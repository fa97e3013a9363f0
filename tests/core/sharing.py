"""Objects that threads share, and seeded work on them whose right outcome is known in every order.

- `sums` only gets additions, through any view and queue, so it must end as the total of all.
- `level` is only ever changed as a whole, so every read must find all its elements equal.
- A thread's own buffer and arrays must hold exactly what that thread last made of them.
"""

import random

import numpy as np
from support import force_staging

import clbind as cl

SOURCE = """kernel void add(global volatile int *v, int n) {
    int before = v[get_global_id(0)];
    for (volatile int i = 0; i < 10; i++) {}
    v[get_global_id(0)] = before + n;
}"""
SHAPE, ITEMS = (4, 6), 300
VIEWS = np.s_[...], np.s_[1], np.s_[:, 2], np.s_[1:3, ::2], np.s_[::-1, 1:5]


class Shared:
    def __init__(self, context, device):
        self.context, self.add = context, context.build_program(SOURCE).kernel("add")
        self.in_order = [force_staging(context.queue(device)) for _ in range(2)]
        unordered = context.queue(device, device.properties & cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        self.queues = [*self.in_order, force_staging(unordered)]
        self.sums, self.level = (
            cl.zeros(self.in_order[0], SHAPE, "i4"),
            cl.zeros(self.in_order[1], ITEMS, "i4"),
        )
        self.plain = context.buffer_sv(cl.MEM_COPY_HOST_PTR, bytes(4 * ITEMS))  # as `level`, on one queue
        cl.memory_pool(self.in_order[0]).cap = 1 << 16

    def user(self, seed):
        return User(self, seed)

    def check(self, users):
        assert np.array_equal(self.sums.get(), sum(user.added for user in users))
        for queue in self.queues:
            queue.finish(60)
        pool = cl.memory_pool(self.in_order[0])
        assert pool.stats.hits and pool.stats.held_bytes <= pool.cap
        pool.clear()
        assert pool.stats.held_bytes == 0


def is_level(values):
    return (values == values[0]).all()


class User:
    """One thread's share of the work."""

    def __init__(self, shared, seed):
        self.shared, self.random, self.added = shared, random.Random(seed), np.zeros(SHAPE, "i4")
        self.queue = shared.in_order[seed % 2]
        self.own, self.count = shared.context.buffer_sv(cl.MEM_COPY_HOST_PTR, bytes(4 * ITEMS)), 0

    def any_queue(self):
        return self.random.choice(self.shared.queues)

    def add_to_a_view(self, wait=()):
        index, amount = self.random.choice(VIEWS), self.random.randrange(100)
        view = self.shared.sums[index]
        self.shared.add(
            self.any_queue(), view.size, 1, view, amount, wait=wait, event=self.random.random() < 0.5
        )
        self.added[index] += amount

    def add_behind_a_gate(self):
        gate = self.shared.context.user_event()
        try:
            self.add_to_a_view(gate)
        finally:
            gate.set_status(cl.COMPLETE)

    def read_the_sums(self):
        index = self.random.choice(VIEWS)
        assert (self.shared.sums[index].get() >= self.added[index]).all()

    def change_the_level(self):
        level, value = self.shared.level, self.random.randrange(1000)
        self.random.choice([
            lambda: level.set(np.full(ITEMS, value, "i4")),
            lambda: level.fill(value),
            lambda: self.shared.add(self.any_queue(), ITEMS, 1, level[:: self.random.choice([1, -1])], value),
        ])()  # fmt: skip
        assert is_level(level.get())

    def change_the_plain_buffer(self):
        queue, plain, back = self.shared.in_order[0], self.shared.plain, np.empty(ITEMS, "i4")
        if self.random.random() < 0.5:
            queue.write_buffer(plain, self.random.random() < 0.5, 0, np.full(ITEMS, self.count, "i4"))
        else:
            self.shared.add(queue, ITEMS, 1, plain, 1, event=False)
        queue.read_buffer(plain, self.random.random() < 0.5, 0, back.nbytes, back).wait()
        assert is_level(back)

    def read_own_launch(self):
        self.count += 1
        self.shared.add(self.queue, ITEMS, 1, self.own, 1, event=self.random.random() < 0.5)
        back = np.empty(self.random.choice([1, 50, ITEMS]), "i4")
        self.queue.read_buffer(self.own, True, 0, back.nbytes, back)
        assert (back == self.count).all(), (back, self.count)

    def use_the_pool(self):
        value, size = self.random.randrange(1000), self.random.choice([3, 40, ITEMS])
        array = cl.to_device(self.shared.in_order[0], np.full(size, value, "i4"))
        self.shared.add(self.any_queue(), size, 1, array, 1, event=False)
        if self.random.random() < 0.5:  # or else it goes back to the pool while the kernel may still run
            assert (array.get() == value + 1).all()

    def run(self, count):
        operations = (
            self.add_to_a_view, self.add_to_a_view, self.add_behind_a_gate, self.read_the_sums,
            self.use_the_pool,
            self.change_the_level, self.change_the_plain_buffer, self.read_own_launch, self.use_the_pool,
        )  # fmt: skip
        for operation in self.random.choices(operations, k=count):
            operation()
