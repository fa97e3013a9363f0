"""Prints reference.md from the docstrings: python docs/make_reference.py > docs/reference.md"""

import inspect

import clbind as cl


def signature(function):
    """The parameters without their annotations, and without `self`."""
    given = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return str(inspect.Signature(bare))


def paragraph(value):
    return " ".join(inspect.getdoc(value).split()).replace("|", "\\|")


def members(kind):
    """A class's own public members, with those of its private bases."""
    inherited = {name for base in kind.__mro__[1:] if base in (*CLASSES, int, tuple) for name in dir(base)}
    for name in sorted(set(dir(kind)) - inherited):
        member = inspect.getattr_static(kind, name)
        if name.startswith(("_", "enqueue_")) or hasattr(RuntimeError, name):
            continue
        if isinstance(member, property):
            yield name, paragraph(member)
        elif callable(member := getattr(kind, name)):
            yield name + signature(member), paragraph(member)


def table(rows):
    if rows := list(rows):
        print("\n| Name | What it is or does |\n| --- | --- |")
        print(*(f"| `{name}` | {text} |" for name, text in rows), sep="\n")


PUBLIC = {name: getattr(cl, name) for name in dir(cl) if not name.startswith("_")}
CLASSES = {value: name for name, value in PUBLIC.items() if inspect.isclass(value)}
CLASSES[type(cl.INTERRUPT)] = "INTERRUPT"

print("# Reference\n\n`docs/make_reference.py` makes this page from the docstrings.")
print("Every `CL_` constant of OpenCL up to 3.1 is there without its prefix, as in `cl.MEM_READ_ONLY`.")
print("\n## Functions")
for name, value in PUBLIC.items():
    if inspect.isfunction(value):
        print(f"\n### `{name}{signature(value)}`\n\n{inspect.getdoc(value)}")
for kind, name in CLASSES.items():
    print(f"\n## {name}\n")
    if kind in (cl.Array, cl.Pattern, cl.Residency):
        print(f"`{name}{signature(kind)}`\n")
    if base := next((CLASSES[each] for each in kind.__mro__[1:] if each in CLASSES), None):
        print(f"A kind of [{base}](#{base.lower()}).", end=" ")
    print(inspect.getdoc(kind))
    table(members(kind))
