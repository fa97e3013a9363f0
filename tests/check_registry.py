"""Checks clbind against Khronos's registry: `python tests/check_registry.py OpenCL-Docs/xml/cl.xml`.

The registry has the prototypes and the values. It gives no query a type, so those come from the tables of the
specification, in the folder `api` beside `xml`.
"""

import inspect
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import clbind as cl
from clbind._native import info, versions

HEADER = Path(__file__).parents[1] / "cdefs" / "opencl.h"
PROTOTYPE = re.compile(r"^(\w+ \*?)(cl[A-Z]\w+)\((.*)\);$", re.MULTILINE)
WIDTHS = {
    "int32_t": "i32", "uint32_t": "u32", "uint64_t": "u64", "int64_t": "i64", "unsigned int": "u32",
    "int": "i32", "size_t": "word", "uintptr_t": "word", "intptr_t": "word", "char": "byte",
    "unsigned char": "byte", "uint8_t": "byte",
}  # fmt: skip
DECODERS = {
    "cl_bool": [info.boolean], "cl_version": [info.version], "char[]": [info.text, info.names, bytes],
    "cl_name_version[]": [versions.name_versions], "char*[]": [info.pointed_names], "byte[]": [bytes],
    "cl_device_integer_dot_product_acceleration_properties": [versions.acceleration],
    "u32": [info.uint], "u64": [info.ulong], "word": [info.size_t],
    "u32[]": [info.uint.each], "u64[]": [info.ulong.each], "word[]": [info.size_t.each, info.intptr.each],
}  # fmt: skip
# Queries that a method or a property of their own answers, with the type that it reads.
METHODS = {
    "QUEUE_SIZE": (cl.Queue.size, "u32"),
    "QUEUE_DEVICE_DEFAULT": (cl.Queue.device_default, "word"),
    "PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE": (cl.Program.build_global_variable_total_size, "word"),
    "PROFILING_COMMAND_COMPLETE": (cl.Event.profiling_command_complete, "u64"),
    "KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE": (cl.Kernel.max_sub_group_size, "word"),
    "KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE": (cl.Kernel.sub_group_count, "word"),
    "KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT": (cl.Kernel.local_size_for_sub_group_count, "word[]"),
    "KERNEL_MAX_NUM_SUB_GROUPS": (cl.Kernel.max_num_sub_groups, "word"),
    "KERNEL_COMPILE_NUM_SUB_GROUPS": (cl.Kernel.compile_num_sub_groups, "word"),
}
# The registry lists these among the queries, but they can only be set.
SETTINGS = re.compile(r"KERNEL_EXEC_INFO_.*|SAMPLER_(MIP_FILTER_MODE|LOD_M..)")


def text_of(element):
    return " ".join("".join(element.itertext()).split())


def typedefs(code):
    """What each name stands for."""
    code = re.sub(r"__attribute__\(\(.*?\)\)", "", code)
    found = {name: kind.strip() for kind, name in re.findall(r"typedef ([\w *]+?)\b(\w+) ?;", code)}
    return found | dict.fromkeys(re.findall(r"\(__stdcall \*(\w+)\)", code), "word")


def passed_as(declaration, aliases):
    """How C passes a type: a width, or for a pointer to one that and a star. Any other pointer is a word."""
    if "(" in declaration:
        return "word"
    stars = declaration.count("*") + declaration.count("[")
    name = " ".join(re.sub(r"\bconst\b|[*\[\]]", " ", declaration).split())
    while name in aliases and name not in WIDTHS:
        if name.startswith("cl_") and aliases[name].startswith("struct _cl_"):
            name = "word"
        else:
            return passed_as(aliases[name] + "*" * stars, aliases)
    name = WIDTHS.get(name, name)
    if name in ("void", "byte") and stars:
        name, stars = "word", stars - 1
    return name + "*" * stars


def signature(parts, aliases):
    """The result and the parameters, each given with its name."""
    return [
        passed_as(part if "(" in part else re.sub(r"\w+(?=(\[\])?$)", "", part), aliases) for part in parts
    ]


def prototype_faults(registry, aliases, added):
    header = HEADER.read_text(encoding="utf-8")
    ours = {name: [result + name, *rest.split(", ")] for result, name, rest in PROTOTYPE.findall(header)}
    commands = {each.findtext("proto/name"): each for each in registry.findall("commands/command")}
    if added != versions.SINCE:
        yield f"the versions of entry points differ: {set(added.items()) ^ set(versions.SINCE.items())}"
    yield from (f"{name} is not declared" for name in added.keys() - ours.keys())
    for name, parts in ours.items():
        given = [text_of(each) for each in (commands[name].find("proto"), *commands[name].findall("param"))]
        wanted, found = signature(given, aliases), signature(parts, typedefs(header))
        if name == "clCreateSubBuffer":  # Its `void *` can only be a region.
            wanted[4] += "*"
        if wanted != found:
            yield f"{name} is {found}, not {wanted}"


def value_faults(registry, added):
    yield from (f"{name} is missing" for name in added if not hasattr(cl, name))
    for each in registry.findall("enums/enum"):
        name, value = each.get("name").removeprefix("CL_"), each.get("value") or ""
        if each.get("bitpos") or re.fullmatch(r"-?\d+|0x[\dA-Fa-f]+", value):
            wanted = int(value, 0) if value else 1 << int(each.get("bitpos"))
            if getattr(cl, name, wanted) != wanted:
                yield f"{name} is {getattr(cl, name)}, not {wanted}"


def specified_type(name, tables, aliases):
    """A query's type in the last table that has it: its own name if a decoder is kept for that."""
    row = re.findall(rf"^\| *\{{CL_{name}(?:_anchor)?\}}(.*?)(?=^\||\Z)", tables, re.MULTILINE | re.DOTALL)[
        -1
    ]
    cell = re.findall(r"^ +\| *((?:const )?\{\w+_TYPE\}\S*)", row, re.MULTILINE)[-1]
    kind, suffix = re.fullmatch(r"(?:const )?\{(\w+)_TYPE\}(\*?(?:\[.*\])?)", cell).groups()
    suffix = re.sub(r"\[.*\]", "[]", suffix)
    return kind + suffix if kind + suffix in DECODERS else passed_as(kind, aliases) + suffix


def getter_faults(queries, tables, aliases):
    classes = [each for each in vars(cl).values() if inspect.isclass(each) and issubclass(each, cl.Object)]
    members = {
        member
        for each in classes
        for _, member in inspect.getmembers_static(each)
        if isinstance(member, property)
    }
    for name in queries:
        wanted = specified_type(name, tables, aliases)
        getters = [each for each in members if getattr(each, "query", None) == getattr(cl, name)]
        if name in METHODS:
            if METHODS[name][1] != wanted:
                yield f"{name} is read as {METHODS[name][1]}, not {wanted}"
        elif not getters or any(each.decode not in DECODERS[wanted] for each in getters):
            yield f"{name} has no getter that reads {wanted}"


def main(path):
    registry = ElementTree.parse(path).getroot()
    aliases = typedefs("\n".join(map(text_of, registry.findall("types/type"))))
    aliases |= {"cl_int": "int32_t", "cl_uint": "uint32_t", "cl_ulong": "uint64_t"}
    commands, constants, queries = {}, [], []
    for feature in registry.findall("feature"):
        if (version := tuple(map(int, feature.get("number").split(".")))) >= (2, 0):
            commands |= {each.get("name"): version for each in feature.findall("require/command")}
            for group in feature.findall("require"):
                constants += (
                    names := [each.get("name").removeprefix("CL_") for each in group.findall("enum")]
                )
                if re.search(r"cl_\w+_info\b", group.get("comment", "")):
                    queries += [name for name in names if not SETTINGS.fullmatch(name)]
    pages = (path.parents[1] / "api" / f"opencl_{layer}_layer.asciidoc" for layer in ("platform", "runtime"))
    tables = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    faults = [
        *prototype_faults(registry, aliases, commands),
        *value_faults(registry, constants),
        *getter_faults(queries, tables, aliases),
    ]
    counts = f"{len(commands)} entry points, {len(constants)} constants and {len(queries)} queries after 1.2"
    print(*faults, f"{counts}: {len(faults)} faults", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)
