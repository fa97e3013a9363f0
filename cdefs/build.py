"""Builds `_clbind`, the one extension module.

Each function of opencl.h becomes a forwarder that calls through a table, which is filled at run time.
A forwarder returns a negative error code, or else its product: the handle that a function with a last
parameter `error` creates, or the event of a function with a last parameter `event`.
It takes a `cl_triple` as three numbers, which cffi converts much faster than a sequence.

The module stands outside the package, so that a checkout finds the installed build.
"""

import re
import sysconfig
from pathlib import Path

from cffi import FFI

FOLDER = Path(__file__).parent
ABI3 = not sysconfig.get_config_var("Py_GIL_DISABLED")  # A free-threaded Python has no limited API.
PROTOTYPE = re.compile(r"^(\w+ \*?)(cl[A-Z]\w+)\((.*)\);$", re.MULTILINE)
HANDLE = re.compile(r"cl_(platform_id|device_id|context|command_queue|mem|sampler|program|kernel|event) \w")
PRELUDE = """
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifndef _WIN32
#define __stdcall
#endif
"""
FORWARDER = """
static {prototype}
{{
    uintptr_t product = 0;
    cl_int error = unavailable({index});
    if (error)
        return error;
    int locked = enter_driver({owner});
    {target}(({result} (__stdcall *)({parameters}))clbind_entries[{index}])({arguments});
    leave_driver(locked);
    return outcome(error, product);
}}
"""


def forwarder(index: int, result: str, name: str, parameters: str) -> tuple[str, str]:
    """The prototype and the source of one entry point's forwarder."""
    declared = parameters.split(", ")
    arguments = [re.split(r"[ *]", parameter)[-1] for parameter in declared]
    for place, parameter in enumerate(declared):
        if parameter.startswith("cl_triple "):
            names = [f"{arguments[place]}_{axis}" for axis in "xyz"]
            declared[place] = ", ".join(f"size_t {each}" for each in names)
            arguments[place] = f"(const size_t[]){{{', '.join(names)}}}"
    if declared[-1] == "cl_int *error":
        del declared[-1]
        arguments[-1] = "&error"
    elif declared[-1] == "cl_event *event":
        declared[-1] = "int want_event"
        arguments[-1] = "want_event ? &product : NULL"
    owner = arguments[0] if HANDLE.match(parameters) else "events[0]" if name == "clWaitForEvents" else "0"
    prototype = f"int64_t {name}({', '.join(declared)})"
    return prototype, FORWARDER.format(
        prototype=prototype,
        index=index,
        owner=owner,
        target={"cl_int ": "error = ", "void ": ""}.get(result, "product = (uintptr_t)"),
        result=result,
        parameters=parameters,
        arguments=", ".join(arguments),
    )


def read(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")


header = read("opencl.h")
types = PROTOTYPE.sub("", header)
entries = PROTOTYPE.findall(header)
# The conformance suite calls the table's entries itself, with their true signatures.
signatures = "".join(f"typedef {result}(__stdcall *{name}_type)({rest});\n" for result, name, rest in entries)
forwarders = [forwarder(index, *entry) for index, entry in enumerate(entries)]

builder = FFI()
builder.cdef(
    types + signatures + "".join(f"{prototype};\n" for prototype, _ in forwarders) + read("native.h")
)
builder.set_source(
    "_clbind",
    "\n".join(
        [
            PRELUDE,
            types,
            signatures,
            f"#define ENTRY_COUNT {len(entries)}",
            f'static const char *const clbind_entry_names = "{" ".join(entry[1] for entry in entries)}";',
            read("entries.c"),
            *(source for _, source in forwarders),
            read("notices.c"),
            read("launch.c"),
        ]
    ),
    define_macros=[("Py_LIMITED_API", "0x030B0000")] if ABI3 else [],
    py_limited_api=ABI3,
)
