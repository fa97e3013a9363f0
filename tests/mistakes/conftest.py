"""A test that asks for `rig` runs in a child process, so a crash or a hang fails that test alone.

One child serves each device, and is replaced when it dies. The other arguments of a test must pickle.
"""

import pickle
import subprocess
import sys
import tempfile

import pytest
from support import Child

from clbind._api.default import devices_by_index


class Runner:
    """The parent's end of runner.py."""

    def __init__(self, device):
        index = next(index for index, each in devices_by_index().items() if each == device)
        self.environment = Child({"CLBIND_DEVICE": index}).environment
        self.process = None

    def start(self):
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.process = subprocess.Popen(
            [sys.executable, "-m", "mistakes.runner"], env=self.environment, **pipes
        )

    def stop(self):
        """The child's exit status and last output."""
        process, self.process = self.process, None
        with self.log:
            try:
                process.communicate(timeout=30)
            except subprocess.TimeoutExpired:
                process.kill()
            self.log.seek(0)
            return process.wait(), self.log.read()[-6000:].decode(errors="replace")

    def run(self, module, name, arguments):
        if not self.process:
            self.start()
        try:
            pickle.dump((module, name, arguments), self.process.stdin)
            self.process.stdin.flush()
            outcome, text = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            outcome, text = "failed", f"{name} crashed or hung"
        if outcome == "skipped":
            pytest.skip(text)
        if outcome == "failed":  # The next test must not inherit the damage.
            status, output = self.stop()
            pytest.fail(f"{text}\nThe child ended with status {status}:\n{output}", pytrace=False)


@pytest.fixture(scope="session")
def rig(device):
    runner = Runner(device)
    yield runner
    if runner.process:
        status, output = runner.stop()
        assert status == 0, output


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "rig" not in pyfuncitem.funcargs:
        return None
    code = pyfuncitem.function.__code__
    arguments = {name: pyfuncitem.funcargs[name] for name in code.co_varnames[: code.co_argcount]}
    arguments.pop("rig").run(pyfuncitem.path.stem, pyfuncitem.originalname, arguments)
    return True
