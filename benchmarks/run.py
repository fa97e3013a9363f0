"""Times clbind, PyOpenCL and plain C in turn, on the device that CLBIND_DEVICE picks."""

import argparse
import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

GROUPS = (
    "parts",
    "launches",
    "calls",
    "transfers",
    "rounds",
    "completion",
    "service",
    "arrays",
    "xp",
    "svm",
    "large",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default all")
parser.add_argument(
    "--test-driver", action="store_true", help="use a driver that does nothing, to see overhead"
)
options = parser.parse_args()
if unknown := set(options.groups) - set(GROUPS):
    parser.error(f"there is no group {unknown.pop()}")

with tempfile.TemporaryDirectory() as folder:
    if options.test_driver:
        sys.path.append(str(Path(__file__).parent.parent / "tests"))
        os.environ["CLBIND_LIBRARY"] = str(importlib.import_module("driver").build(Path(folder)))
        os.environ["PYOPENCL_NO_CACHE"] = "1"
        if "svm" in options.groups:
            importlib.import_module("driver").Control(os.environ["CLBIND_LIBRARY"], watch=False).grow_new()
    harness = importlib.import_module("harness")
    bench = harness.Bench(folder, computes=not options.test_driver)
    print(f"{bench.device.name}, driver {bench.device.driver_version}, {os.cpu_count()} cores, ", end="")
    print(f"Python {platform.python_version()}, PyOpenCL {harness.py.VERSION_TEXT}.")
    print("Times are medians. The ratio is clbind's time over its rival's.")
    for group in options.groups or (GROUPS[:4] if options.test_driver else GROUPS[1:]):
        importlib.import_module(group).run(bench)
