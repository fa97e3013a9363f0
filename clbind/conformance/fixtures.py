"""A pytest plugin with what the cases share. Whoever runs them supplies `device`."""

from collections.abc import Callable
from functools import cache

import pytest

from .._api import Context, Device, Program, Queue


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "spec(title): the section of the specification that a case checks")


@pytest.fixture(scope="session")
def ctx(device: Device) -> Context:
    return device.platform.context(None, [device], lambda text, data: None)


@pytest.fixture
def queue(ctx: Context, device: Device) -> Queue:
    return ctx.queue(device)


@pytest.fixture(scope="session")
def build(ctx: Context) -> Callable[..., Program]:
    """`build(source, options)` builds each source once, since builds take most of the suite's time."""
    return cache(ctx.build_program)


@pytest.fixture
def images(device: Device) -> None:
    if not device.image_support:
        pytest.skip("the device has no images")
