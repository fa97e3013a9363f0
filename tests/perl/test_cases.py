"""Each script in cases/ is a line-by-line port of a Perl program, and must print what that printed."""

from pathlib import Path

import pytest

EXPECTED = sorted((Path(__file__).parent / "cases").glob("*.out"))

# The scripts take the first device, as their originals do, so this puts the tested one first.
_RUN = """
import os, runpy, sys
cl.platforms = lambda: [device.platform]
cl.Platform.devices = lambda self, type=cl.DEVICE_TYPE_ALL: [device]
sys.path.insert(0, os.path.dirname({script!r}))
runpy.run_path({script!r}, run_name="__main__")
"""


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda path: path.stem)
def test_port_prints_what_perl_printed(child, expected):
    result = child(_RUN.format(script=str(expected.with_suffix(".py"))))
    assert result.stdout == expected.read_text()
    # Python only prints an exception from a finaliser or a callback, and still exits with 0.
    assert "Traceback" not in result.stderr, result.stderr
