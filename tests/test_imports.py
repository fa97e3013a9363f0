"""import-linter checks the layers. This checks that no module needs another to be imported before it."""

from support import ROOT, Child

CODE = """
import importlib, sys, types
import clbind
for name in {names}:
    # Bare packages stand in for the real ones, whose own imports would fix the order.
    for loaded in [each for each in sys.modules if each.startswith("clbind")]:
        del sys.modules[loaded]
    for package in "clbind", "clbind._api":
        if package == "clbind" or name.startswith(package + "."):
            sys.modules[package] = types.ModuleType(package)
            sys.modules[package].__path__ = [{root!r} + "/" + package.replace(".", "/")]
    importlib.import_module(name)
    print(name)
"""


def test_any_module_can_be_imported_first():
    paths = [path.relative_to(ROOT) for path in sorted((ROOT / "clbind").rglob("[!_]*.py"))]
    paths = [path for path in paths if "cases" not in path.parts]  # These use the whole package, as tests do.
    names = [".".join(path.with_suffix("").parts) for path in paths] + ["clbind._lowlevel", "clbind._api"]
    result = Child({})(CODE.format(names=names, root=ROOT.as_posix()), opened=False)
    assert result.stdout.split() == names
