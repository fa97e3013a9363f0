"""Every example of the README and the docs runs on the default device, and passes mypy.

A page's `python` blocks run in order as one program, in an empty folder. A comment after `print(...)` is a
line that it must print. A `py` block needs a host program, and runs in tests/core/test_other_loops.py.
"""

import re
import shlex

import pytest
from support import ROOT, Child, type_check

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
