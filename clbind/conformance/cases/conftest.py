from contextlib import closing

import pytest

from .scene import Scene


@pytest.fixture(scope="session")
def stock(device):
    with closing(Scene(device)) as scene:
        yield scene


@pytest.fixture
def raw(device, stock):
    """The driver itself, with no clbind in between."""
    with closing(Scene(device, stock)) as scene:
        yield scene
