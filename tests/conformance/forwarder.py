"""Builds a library that forwards each call to the system's OpenCL library, but for one planted defect.

Use it as `CLBIND_LIBRARY`. The first four bytes of the file `PLANTED_DEFECT` say at each call which defect
is on: its place in the list, from 1, or `ALL`.
"""

import re
import subprocess
from typing import NamedTuple

from support import ROOT

import clbind as cl

ALL = 9999
PROTOTYPE = re.compile(r"^(\w+ \*?)(cl[A-Z]\w+)\((.*)\);$", re.MULTILINE)
PRELUDE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define __stdcall
#include "opencl.h"
#define REAL(name) ((__typeof__(name) *)dlsym(library, #name))
#define ANSWER(query, type) if (name == query && value && !result) *(type *)value

static void *library;
static volatile int *planted;

__attribute__((constructor)) static void start(void)
{
    library = dlopen("libOpenCL.so.1", RTLD_NOW);
    planted = mmap(NULL, 4, PROT_READ, MAP_SHARED, open(getenv("PLANTED_DEFECT"), O_RDONLY), 0);
}
"""


class Defect(NamedTuple):
    """C that runs before or after the real call, with the parameters of cdefs/opencl.h and `result`."""

    name: str
    entry_point: str
    caught_by: str  # a pattern of cases
    before: str = ""
    after: str = ""


def _forwarder(result, name, parameters, defects):
    def hooks(moment):
        return "".join(
            f"if (*planted == {number} || *planted == {ALL}) {{ {getattr(each, moment)}; }}\n"
            for number, each in enumerate(defects, 1)
            if each.entry_point == name
        )

    call = f"REAL({name})({', '.join(re.split('[ *]', each)[-1] for each in parameters.split(', '))})"
    body = f"{call};" if result == "void " else f"{result}result = {call};\n{hooks('after')}return result;"
    return f"{result}{name}({parameters})\n{{\n{hooks('before')}{body}\n}}\n"


def build(folder, defects):
    header = (ROOT / "cdefs/opencl.h").read_text("utf-8")
    snippets = " ".join(each.before + " " + each.after for each in defects)
    names = [name for name in set(re.findall(r"\bCL_(\w+)", snippets)) if hasattr(cl, name)]
    constants = "".join(f"#define CL_{name} {getattr(cl, name)}\n" for name in names)
    functions = "".join(_forwarder(*entry, defects) for entry in PROTOTYPE.findall(header))
    source, library = folder / "forwarder.c", folder / "libforwarder.so"
    source.write_text(PRELUDE + constants + functions, "utf-8")
    flags = "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-I{ROOT / 'cdefs'}"
    subprocess.run(["cc", *flags, source, "-ldl", "-o", library], check=True)
    return library
