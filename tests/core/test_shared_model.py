"""Threads share queues, arrays, views and the pool, with staging forced. See sharing.py."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from core.sharing import Shared
from support import frequent_switches, small_staging

THREADS, STEPS = 4, 150


@pytest.mark.parametrize("seed", range(3))
def test_threads_get_what_some_order_of_their_calls_would(device, monkeypatch, seed):
    small_staging(monkeypatch.setattr)
    shared = Shared(device.platform.context(None, device), device)
    users = [shared.user(THREADS * seed + number) for number in range(THREADS)]
    with frequent_switches(), ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda user: user.run(STEPS), users))
    shared.check(users)
