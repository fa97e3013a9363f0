"""Replaces each lock of the package in turn by one that excludes nobody. Some test must then fail.

python tests/remove_locks.py [PYTEST OPTIONS]
"""

import ast
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TESTS = (
    "tests/core/test_races.py",
    "tests/events/test_callbacks.py",
    "tests/xp/test_races.py",
    "tests/newer/test_svm.py::test_allocations_and_frees_take_turns_where_they_would_collide",
)
MAKERS = "threading.Lock()", "threading.RLock()"
NO_LOCK = "type('NoLock', (__import__('contextlib').nullcontext,), {})()".format(
    "dict(acquire=lambda *_, **__: True, release=lambda _: None, locked=lambda _: False)"
)


def locks():
    """Each place that makes a lock, but for those that only make it anew after a fork."""
    for path in sorted((ROOT / "clbind").rglob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        forks = [each for each in nodes if isinstance(each, ast.FunctionDef) and "forget_parent" in each.name]
        remade = {node for function in forks for node in ast.walk(function)}
        for node in nodes:
            if isinstance(node, ast.Call) and ast.unparse(node) in MAKERS and node not in remade:
                yield path.relative_to(ROOT), node


def first_failure(copy):
    command = [sys.executable, "-m", "pytest", "-xq", "--tb=no", *TESTS, *sys.argv[1:]]
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    result = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    failures = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("FAILED")]
    if result.returncode and not failures:
        sys.exit(f"the tests did not run:\n{result.stdout}{result.stderr}")
    return failures[0] if failures else None


def main():
    unneeded = []
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in "clbind", "cdefs", "tests":
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        if failure := first_failure(copy):
            sys.exit(f"{failure} fails with every lock in place")
        for path, node in locks():
            lines = (ROOT / path).read_text(encoding="utf-8").splitlines(keepends=True)
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = line[: node.col_offset] + NO_LOCK + line[node.end_col_offset :]
            (copy / path).write_text("".join(lines), encoding="utf-8")
            failure = first_failure(copy)
            shutil.copy(ROOT / path, copy / path)
            print(f"{path}:{node.lineno}: {failure or 'NO TEST FAILS'}", flush=True)
            unneeded += [path] * (not failure)
    sys.exit(bool(unneeded))


if __name__ == "__main__":
    main()
