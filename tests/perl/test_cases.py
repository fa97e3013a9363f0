"""Each script in cases/ is a line-by-line port of a Perl program, and must print what that printed."""

import subprocess
import sys
from pathlib import Path

import pytest

EXPECTED = sorted((Path(__file__).parent / "cases").glob("*.out"))


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda path: path.stem)
def test_port_prints_what_perl_printed(expected):
    script = expected.with_suffix(".py")
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout == expected.read_text()
    # Python only prints an exception from a finaliser or a callback, and still exits with 0.
    assert "Traceback" not in result.stderr, result.stderr
