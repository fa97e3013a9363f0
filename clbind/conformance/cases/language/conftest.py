"""`verify(case)` builds the case's kernel, runs its check, and fails with the faults that it finds."""

from itertools import takewhile

import pytest

from .bench import Bench, Programs, Traits

FAULTS_SHOWN = 8


@pytest.fixture(scope="session")
def traits(device):
    return Traits.of(device)


@pytest.fixture(scope="session")
def programs(ctx, traits):
    return Programs(ctx.build_program, traits)


def _following(item):
    """The later cases of the same test."""
    items = item.session.items
    for each in takewhile(lambda each: each.function is item.function, items[items.index(item) + 1 :]):
        yield each.callspec.params["case"]


@pytest.fixture
def verify(request, queue, programs, traits):
    def verify(case):
        if missing := case.needs - traits.offers:
            pytest.skip(f"the device lacks {', '.join(sorted(missing))}")
        kernel = programs.kernel(case, _following(request.node))
        if faults := Bench(queue, kernel, traits).faults(case):
            more = [f"and {len(faults) - FAULTS_SHOWN} more"] if len(faults) > FAULTS_SHOWN else []
            pytest.fail("\n".join(faults[:FAULTS_SHOWN] + more), pytrace=False)

    return verify
