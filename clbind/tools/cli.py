"""The command line."""

import argparse
import inspect
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._api import Device, Kernel, Object, OpenCLError, Platform, default_queue, platforms
from .._lowlevel import constants as c
from .._version import __version__
from .demo import demo
from .doctor import doctor

_SUMMARY = (
    "type version driver_version opencl_c_version max_compute_units max_clock_frequency max_work_group_size "
    "max_work_item_sizes global_mem_size max_mem_alloc_size local_mem_size max_constant_buffer_size "
    "host_unified_memory image_support image2d_max_width image2d_max_height optional_features extensions"
)
_TYPES = {name: getattr(c, f"DEVICE_TYPE_{name}") for name in ("CPU", "GPU", "ACCELERATOR", "CUSTOM")}
_QUALIFIERS = {
    c.KERNEL_ARG_ADDRESS_GLOBAL: "global",
    c.KERNEL_ARG_ADDRESS_CONSTANT: "constant",
    c.KERNEL_ARG_ADDRESS_LOCAL: "local",
    c.KERNEL_ARG_ACCESS_READ_ONLY: "read_only",
    c.KERNEL_ARG_ACCESS_WRITE_ONLY: "write_only",
    c.KERNEL_ARG_ACCESS_READ_WRITE: "read_write",
}


def _getters(owner: Platform | Device) -> dict[str, Any]:
    """Every plain value that the driver answers."""
    values = {}
    for name, getter in inspect.getmembers_static(type(owner)):
        if isinstance(getter, property) and name[0] != "_" and name != "id" and not name.endswith("_ext"):
            try:
                value = getattr(owner, name)
            except OpenCLError:
                continue
            if value is not None and not isinstance(value, Object):
                values[name] = value.hex() if isinstance(value, bytes) else value
    return values


def _readable(name: str, value: Any) -> object:
    if name == "type":
        return " ".join(kind for kind, bit in _TYPES.items() if value & bit)
    if name == "optional_features":
        return " ".join(value) or "none"
    if name.endswith(("mem_size", "alloc_size", "buffer_size")):
        unit = min(max(value.bit_length() - 1, 0) // 10, 3)
        return f"{value} ({value / 1024**unit:.4g} {('B', 'KiB', 'MiB', 'GiB')[unit]})"
    return " ".join(value.split()) if isinstance(value, str) else value


def info(as_json: bool) -> int:
    """Print the platforms, their devices and the limits."""
    found = [
        {**_getters(each), "devices": [_getters(device) for device in each.devices()]} for each in platforms()
    ]
    if as_json:
        print(json.dumps({"platforms": found}, indent=2))
        return 0
    for number, platform in enumerate(found):
        print(f"platform {number}: {platform['name']}, {platform['version']}")
        for index, device in enumerate(platform["devices"]):
            print(f"  device {number}:{index}: {device['name']}")
            for name in filter(device.__contains__, _SUMMARY.split()):
                print(f"    {name:26}{_readable(name, device[name])}")
    return 0


def _declaration(kernel: Kernel, index: int) -> str:
    type_name, space = kernel.arg_type_name(index), _QUALIFIERS.get(kernel.arg_address_qualifier(index))
    access = None if type_name.endswith("*") else _QUALIFIERS.get(kernel.arg_access_qualifier(index))
    if kernel.arg_type_qualifier(index) & c.KERNEL_ARG_TYPE_PIPE:
        type_name = f"pipe {type_name}"
    const = space == "global" and kernel.arg_type_qualifier(index) & c.KERNEL_ARG_TYPE_CONST
    return " ".join(
        filter(None, (access or space, "const" if const else "", type_name, kernel.arg_name(index)))
    )


def build(path: Path, options: str) -> int:
    """Build a file, and print its log and its kernels."""
    queue = default_queue()
    context = queue.context
    program = context.build_program(
        context.program_with_il(path) if path.suffix.lower() == ".spv" else path, options
    )
    if log := program.build_log(queue.device).strip():
        print(log, file=sys.stderr)
    for kernel in (kernels := sorted(program.kernels_in_program(), key=lambda each: each.function_name)):
        print(f"{kernel.function_name}({', '.join(_declaration(kernel, i) for i in range(kernel.num_args))})")
        print(f'  setf "{kernel.setf_format}"' + "  (set each ? with set_arg)" * ("?" in kernel.setf_format))
    if not kernels:
        print(f"{path} builds, but has no kernel")
    return 0


def conformance(**options: Any) -> int:
    """Run the conformance suite."""
    try:
        import mpmath  # noqa: F401  (Only the cases use it, in other processes.)

        from ..conformance.command import Command
    except ModuleNotFoundError as missing:
        advice = "install clbind[conformance] (pip install '.[conformance]' in its checkout)"
        print(f"clbind: the suite needs {missing.name}: {advice}", file=sys.stderr)
        return 2
    return Command(**options).run()


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 1e6:  # Systems cannot wait much longer.
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0 and up to a million")


def _conformance_options(command: argparse.ArgumentParser) -> None:
    add, default = command.add_argument, os.environ.get("CLBIND_DEVICE", "").strip()
    add("--device", metavar="NAME", default=default, help="a platform:device index, or part of a name")
    add(
        "--only",
        metavar="PATTERN",
        action="append",
        default=[],
        help="a case, or part of names; * is any text",
    )
    add("--timeout", metavar="SECONDS", type=_seconds, default=60, help="when a case has hung (60)")
    add("--fail-fast", action="store_true", help="stop at the first case that makes the status 1")
    for form, title in ("json", "JSON"), ("junit", "JUnit XML"), ("html", "one web page"):
        add(f"--{form}", metavar="FILE", type=Path, help=f"write the results as {title}")
    add("--compare", metavar="OLD.json", type=Path, help="print what changed, and fail only on regressions")
    add("--workarounds", action="store_true", help="leave clbind's workarounds on")
    add("--list", dest="list_only", action="store_true", help="print the cases' names, and run none")
    command.set_defaults(run=conformance)


def main() -> int:
    """Run the command that the arguments name."""
    parser = argparse.ArgumentParser("clbind", description="OpenCL tools. CLBIND_DEVICE picks the device.")
    parser.add_argument("--version", action="version", version=f"clbind {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    command = commands.add_parser("info", help="list the platforms, devices and limits")
    command.add_argument("--json", dest="as_json", action="store_true", help="print every value, as JSON")
    command.set_defaults(run=info)
    commands.add_parser("doctor", help="check the drivers, and run a kernel on each device").set_defaults(
        run=doctor
    )
    command = commands.add_parser(
        "build", help="build a file of OpenCL C or a .spv module, and print its log or its kernels"
    )
    command.add_argument("path", metavar="FILE", type=Path)
    command.add_argument("--options", default="", help='build options, as in --options="-D N=4"')
    command.set_defaults(run=build)
    commands.add_parser("demo", help="render a Julia set into julia.png").set_defaults(run=demo)
    _conformance_options(
        commands.add_parser("conformance", help="test each driver against the specification")
    )
    arguments = vars(parser.parse_args())
    try:
        return int(arguments.pop("run")(**arguments))
    except (OpenCLError, OSError) as failure:
        print(f"clbind: {failure}", file=sys.stderr)
        return 1
