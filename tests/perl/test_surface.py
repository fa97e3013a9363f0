"""clbind has every name of Perl's OpenCL 1.01, as api.json lists them, with the same calling order."""

import functools
import inspect
import json
import operator
from inspect import Parameter
from pathlib import Path

import pytest

import clbind as cl

API = json.loads((Path(__file__).parent / "api.json").read_text())
CLASSES = API["classes"]
PROPERTIES = [f"{owner}.{name}" for owner, entry in CLASSES.items() for name in entry["properties"]]
CALLABLES = API["functions"] | {
    f"{owner}.{name}": parameters
    for owner, entry in CLASSES.items()
    for name, parameters in entry["methods"].items()
}

# Perl's required parameters that may be left out here, as in `event.cb(fn)`.
OPTIONAL_HERE = {"Event.cb"}
# These return a mapping, which needs its event.
WITHOUT_EVENT_KEYWORD = {"Queue.map_buffer", "Queue.map_image"}


def lookup(path):
    return functools.reduce(getattr, path.split("."), cl)


def positional_parameters(path):
    parameters = list(inspect.signature(lookup(path)).parameters.values())
    if "." in path:
        del parameters[0]
    return [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]


def default_value(text):
    if text in ("None", "errno()"):  # The last error can only be looked up during the call.
        return None
    terms = [int(term) if term.isdigit() else API["constants"][term] for term in text.split("|")]
    return functools.reduce(operator.or_, terms)


def test_the_listing_is_whole():
    methods = len(CALLABLES) - len(API["functions"])
    assert (len(API["functions"]), len(CLASSES), len(PROPERTIES), methods) == (8, 24, 135, 112)
    assert (len(API["aliases"]), len(API["constants"])) == (23, 507)


@pytest.mark.parametrize("name", CLASSES)
def test_class_has_perls_ancestors_and_no_others_of_them(name):
    def ancestors(child):
        return {child}.union(*map(ancestors, CLASSES[child]["bases"]))

    assert lookup(name).__name__ == name
    assert {other for other in CLASSES if issubclass(lookup(name), lookup(other))} == ancestors(name)


@pytest.mark.parametrize("path", PROPERTIES)
def test_getter_is_a_property(path):
    owner, name = path.split(".")
    getter = inspect.getattr_static(lookup(owner), name)
    assert hasattr(getter, "__get__")
    assert not callable(getter)


@pytest.mark.parametrize("path", CALLABLES)
def test_positional_parameters(path):
    perls = [text for text in CALLABLES[path] if not text.startswith("*")]
    ours = positional_parameters(path)
    assert len(ours) >= len(perls)
    for text, parameter in zip(perls, ours, strict=False):
        if "=" in text:
            assert parameter.default == default_value(text.partition("=")[2]), parameter
        elif path not in OPTIONAL_HERE:
            assert parameter.default is Parameter.empty, parameter
    extras = ours[len(perls) :]
    if len(perls) < len(CALLABLES[path]):
        kinds = [each.kind for each in inspect.signature(lookup(path)).parameters.values()]
        assert Parameter.VAR_POSITIONAL in kinds
        assert not extras  # One would swallow the first trailing argument.
    assert all(extra.default is not Parameter.empty for extra in extras)


@pytest.mark.parametrize(
    "path", [path for path in CALLABLES if path.startswith("Queue.") and "*wait_events" in CALLABLES[path]]
)
def test_enqueue_method_can_leave_out_its_event(path):
    keyword = inspect.signature(lookup(path)).parameters.get("event")
    if path in WITHOUT_EVENT_KEYWORD:
        assert keyword is None
    else:
        assert (keyword.kind, keyword.default) == (Parameter.KEYWORD_ONLY, True)


@pytest.mark.parametrize("path", API["aliases"])
def test_alias(path):
    assert lookup(path) is lookup(path.replace("enqueue_", ""))


def test_constants_are_plain_numbers_with_perls_values():
    # JSON has no infinity or NaN, so those are strings. By repr, NaN equals itself and 1 differs from 1.0.
    expected = {name: repr(float(v) if isinstance(v, str) else v) for name, v in API["constants"].items()}
    assert {name: repr(getattr(cl, name, None)) for name in expected} == expected


@pytest.mark.parametrize("table", ["err2str", "enum2str"])
def test_name_table(table):
    assert {number: lookup(table)(int(number)) for number in API[table]} == API[table]


def test_numbers_without_a_name():
    assert cl.err2str(-4242) == "ERROR(-4242)"
    assert cl.enum2str(0) == "ENUM(0x0000)"


def test_everything_public_has_a_docstring():
    def is_ours(thing):
        return getattr(thing, "__module__", "").startswith("clbind")

    def is_documented(member):
        # An instance of a descriptor class would otherwise pass on that class's docstring.
        return inspect.getdoc(member) and member.__doc__ is not type(member).__doc__

    missing = []
    for name in getattr(cl, "__all__", dir(cl)):
        thing = getattr(cl, name)
        if name.startswith("_") or not is_ours(thing):
            continue
        if not thing.__doc__:
            missing.append(name)
        owner = thing if inspect.isclass(thing) else type(thing)
        for base in filter(is_ours, owner.__mro__):
            for attribute, member in vars(base).items():
                # A slot cannot carry a docstring of its own, and neither can a plain value.
                can_have_one = hasattr(member, "__get__") and not inspect.ismemberdescriptor(member)
                if not attribute.startswith("_") and can_have_one and not is_documented(member):
                    missing.append(f"{base.__name__}.{attribute}")
    assert sorted(set(missing)) == []
