import sys

import pytest
from support import TESTS


@pytest.mark.skipif(sys.platform != "linux", reason="the script reads /proc")
def test_short_soak_stays_flat(child):
    assert child.run(TESTS / "soak.py", 4000).stdout.endswith("flat\n")
