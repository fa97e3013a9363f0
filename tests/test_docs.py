"""Every example of the README and the docs runs on the default device, and passes mypy.

A page's `python` blocks run in order as one program, in an empty folder. A comment after `print(...)` is a
line that it must print. A `py` block needs a host program, and runs in tests/core/test_other_loops.py.
"""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
from support import ROOT, Child, driver_of, needs_program, type_check

from clbind._lowlevel import devices_by_index

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HOSTED = {"events.md": ("Tk", "Qt", "Notebooks")}
HOSTS = "import tkinter\nroot = tkinter.Tk()\n"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_page(tmp_path, page):
    code = "\n".join(blocks(page, "python"))
    (tmp_path / "page.py").write_text(code, encoding="utf-8")
    python = Child({"XDG_CACHE_HOME": str(tmp_path), "LOCALAPPDATA": str(tmp_path)})
    result = python.run("page.py", cwd=tmp_path, timeout=300)
    for promised in re.findall(r"^ *print\(.*\)  # (.*)$", code, re.MULTILINE):
        assert promised in result.stdout.splitlines()
    assert "Traceback" not in result.stderr


def commands(page):
    """The lines that use clbind. Those that install or test it are the business of .ci/run."""
    lines = (shlex.split(line, comments=True) for block in blocks(page, "sh") for line in block.splitlines())
    return [
        words for words in lines if words and words[0] in ("clbind", "oclgrind", "clang-15", "llvm-spirv-15")
    ]


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_commands(tmp_path, page):
    (tmp_path / "add.cl").write_text("kernel void add(global int *a, int n) { *a += n; }")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for program, *arguments in commands(page):
        arguments = [sys.executable if each == "python" else each for each in arguments]
        if program != "clbind":
            needs_program(shutil.which(program), program)
            subprocess.run([program, *arguments], cwd=tmp_path, check=True, timeout=120)
            continue
        if "conformance" in arguments and "--only" not in arguments:
            arguments += ["--only", "samplers/"]  # The whole suite has tests of its own.
        wanted = arguments[arguments.index("--device") + 1] if "--device" in arguments else ""
        suitable = [
            index
            for index, each in devices_by_index().items()
            if wanted in each.platform.name.lower()
            and (not arguments[-1].endswith(".spv") or "spirv" in each.optional_features)
        ]
        needs_program(suitable, f"a driver for `clbind {shlex.join(arguments)}`")
        python = Child({"CLBIND_DEVICE": min(suitable, key=is_simulated)})
        if "conformance" in arguments:  # A driver's faults make the status 1.
            result = python.run("-m", "clbind", *arguments, cwd=tmp_path, status=None, timeout=600)
            assert result.returncode in (0, 1) and " passed" in result.stdout and not result.stderr, result
        else:
            python.run("-m", "clbind", *arguments, cwd=tmp_path)


def is_simulated(index):
    return driver_of(devices_by_index()[index])[0] == "oclgrind"


def test_pages_and_examples_pass_mypy(tmp_path):
    programs = sorted((ROOT / "examples").glob("*.py"))
    for page in PAGES:
        if code := blocks(page, "python"):
            hosted = [HOSTS, *blocks(page, "py")] if page.name in HOSTED else []
            programs.append(tmp_path / f"page_{page.stem.replace('-', '_')}.py")
            programs[-1].write_text("\n".join(code + hosted), encoding="utf-8")
    unannotated = "--allow-untyped-defs", "--allow-incomplete-defs", "--allow-untyped-calls"
    type_check(programs, tmp_path, *unannotated, "--disable-error-code=top-level-await")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_python_block_is_left_out(page):
    assert len(blocks(page, "py")) == len(HOSTED.get(page.name, ()))
    assert not blocks(page, "(?:pycon|python3|Python)")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_the_files_in_commands_exist(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists()
    for word in shlex.split(" ".join(blocks(page, "sh")), comments=True):
        assert not re.match(r"(tests|benchmarks|examples|docs|\.ci)/", word) or (ROOT / word).exists()
