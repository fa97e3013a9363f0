"""The suite notices each planted defect, with a case that passes without it."""

import sys
from contextlib import closing

import pytest
from conformance import forwarder
from conformance.defects import DEFECTS

from clbind.conformance.catalogue import chosen
from clbind.conformance.supervisor import Supervisor, survey

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the forwarding library is for Linux")


@pytest.fixture(scope="module")
def cases(index):
    return survey([], index, 60)[0]


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """`plant(number)` turns a defect on in the children, and 0 turns it off."""
    folder = tmp_path_factory.mktemp("forwarder")
    with pytest.MonkeyPatch.context() as patch, (folder / "switch").open("wb", buffering=0) as switch:
        patch.setenv("CLBIND_LIBRARY", str(forwarder.build(folder, DEFECTS)))
        patch.setenv("PLANTED_DEFECT", switch.name)
        yield lambda number: (switch.seek(0), switch.write(number.to_bytes(4, sys.byteorder)))


@pytest.fixture(scope="module")
def supervisor(index, cases, plant):
    with closing(Supervisor(index, workarounds=False, timeout=60)) as supervisor:
        yield supervisor


@pytest.mark.parametrize("defect", DEFECTS, ids=lambda defect: defect.name)
def test_defect_is_caught(cases, plant, supervisor, defect):
    watchers = chosen(cases, [defect.caught_by])
    plant(0)
    assert [result for result in map(supervisor.run, watchers) if result.outcome != "passed"] == []
    if watchers[0].is_batched:
        supervisor.close()  # It would keep its programs.
    plant(DEFECTS.index(defect) + 1)
    fault = next((result for result in map(supervisor.run, watchers) if result.is_fault), None)
    assert fault, f"none of {[case.name for case in watchers]} noticed"
    assert "expected" in fault.detail and "BuildError" not in fault.detail


def test_every_case_names_its_section_and_has_a_name_of_its_own(cases):
    assert [case.name for case in cases if not case.section] == []
    assert len({case.name for case in cases}) == len(cases)
