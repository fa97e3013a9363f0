"""The child's end of conftest.py: runs each test that is named on stdin, and answers on stdout."""

import faulthandler
import importlib
import os
import pickle
import sys
import threading
import traceback

import pytest
from mistakes.rig import Rig

PATIENCE = float(os.environ.get("CLBIND_TEST_PATIENCE", 60))  # seconds before a test counts as hung

background_errors = []


def run(module, name, arguments):
    try:
        rig = Rig()
        getattr(importlib.import_module(f"mistakes.{module}"), name)(rig=rig, **arguments)
        rig.check_usable()
        assert not background_errors, "".join(background_errors)
    except pytest.skip.Exception as skip:
        return "skipped", skip.msg
    except (Exception, pytest.fail.Exception):
        return "failed", traceback.format_exc()
    return "passed", ""


def note(failure):
    background_errors.extend(traceback.format_exception(failure))


def serve():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Drivers print.
    sys.excepthook = lambda kind, failure, trace: (note(failure), traceback.print_exception(failure))
    sys.unraisablehook = threading.excepthook = lambda report: note(report.exc_value)
    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(PATIENCE, exit=True)
        pickle.dump(run(*request), answers)
        faulthandler.cancel_dump_traceback_later()
        answers.flush()


if __name__ == "__main__":
    serve()
