"""Where drivers are registered: with the system, in the Python environment, or by the [cpu] extra."""

import os
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

_CPU_RUNTIMES = "libintelocl.so", "intelocl64.dll"
_VENDORS_KEY = r"SOFTWARE\Khronos\OpenCL\Vendors"
# Windows keeps a GPU's driver with its device, whose class is "display" or "software component".
_DEVICE_CLASSES = "4d36e968-e325-11ce-bfc1-08002be10318", "5c4c3332-344d-483c-8739-259e934c9cc8"


class Entry(NamedTuple):
    """One registration of a driver."""

    place: str  # a file, a registry key or a variable
    library: str
    problem: str = ""  # why no loader will try it

    @property
    def driver(self) -> str:
        """The library's name, less its folder and version."""
        return os.path.basename(self.library).partition(".")[0]


def install_advice() -> str:
    """How to get a driver on this system."""
    import platform

    if sys.platform == "darwin":
        return "macOS has its own OpenCL; for another, name its loader in CLBIND_LIBRARY"
    choices = []
    if sys.platform in ("linux", "win32") and platform.machine() in ("x86_64", "AMD64"):
        choices.append('clbind\'s [cpu] extra (pip install ".[cpu]" in its checkout)')
    if sys.platform == "win32":
        choices.append("PoCL (https://portablecl.org)")
    else:
        choices.append("PoCL (pocl-opencl-icd on Debian and Ubuntu, or pocl and ocl-icd from conda-forge)")
    return f"Install your GPU's driver from its vendor, or a CPU driver: {' or '.join(choices)}"


def cpu_runtime() -> str | None:
    """The path of the driver that the [cpu] extra installed, if it did."""
    from importlib import metadata

    for distribution in metadata.distributions(name="intel-opencl-rt"):
        for file in distribution.files or ():
            if file.name in _CPU_RUNTIMES:
                return os.path.abspath(str(file.locate()))
    return None


def system_entries() -> list[Entry]:
    """What the system's loader reads."""
    listed = filter(None, os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep))
    entries = [Entry("OCL_ICD_FILENAMES", path) for path in listed]
    if sys.platform == "win32":
        return [*entries, *_registered()]
    vendors = os.environ.get("OCL_ICD_VENDORS")
    if not vendors or os.path.isdir(vendors):
        return entries + _folder(vendors or "/etc/OpenCL/vendors")
    return [*entries, _file(vendors) if vendors.endswith(".icd") else Entry("OCL_ICD_VENDORS", vendors)]


def environment_entries() -> list[Entry]:
    """The drivers of this Python environment, unless `OCL_ICD_VENDORS` has chosen others."""
    if os.environ.get("OCL_ICD_VENDORS") or sys.platform == "darwin":
        return []
    found: dict[str, Entry] = {}
    for prefix in sys.base_prefix, sys.prefix:
        for root in prefix, os.path.join(prefix, "Library"):  # The second is conda's on Windows.
            for entry in map(_tidied, _folder(os.path.join(root, "etc", "OpenCL", "vendors"))):
                # The files of the [cpu] extra name a placeholder, which only conda fills in.
                if "anaconda1anaconda2" not in entry.library:
                    found[entry.driver or entry.place] = entry
    return list(found.values())


def _tidied(entry: Entry) -> Entry:
    """clbind hands these to the loader itself, so it can forgive what a loader would not."""
    library = entry.library.removeprefix("\ufeff").strip()
    beside = os.path.join(os.path.dirname(entry.place), library)
    return entry._replace(library=beside if os.path.isfile(beside) else library)


def _folder(path: str) -> list[Entry]:
    try:
        names = sorted(os.listdir(path))
    except OSError:
        return []
    return [_file(os.path.join(path, name)) for name in names if name.endswith(".icd")]


def _file(path: str) -> Entry:
    try:
        with open(path, "rb") as file:
            library = file.read().decode(sys.getfilesystemencoding(), "surrogateescape").removesuffix("\n")
    except OSError as failure:
        return Entry(path, "", str(failure))
    if not library.strip() or "\0" in library:
        return Entry(path, "", "it does not name a library in plain text")
    return Entry(path, library)


if sys.platform == "win32":
    import winreg

    def _registered() -> Iterator[Entry]:
        for library, disabled in _key(_VENDORS_KEY)[0].items():
            problem = (
                "" if disabled == 0 else f"{library} is switched off, since its value is not the DWORD 0"
            )
            yield Entry(f"HKLM\\{_VENDORS_KEY}", library, problem)
        for kind in _DEVICE_CLASSES:
            parent = rf"SYSTEM\CurrentControlSet\Control\Class\{{{kind}}}"
            for device in _key(parent)[1]:
                named = _key(f"{parent}\\{device}")[0].get("OpenCLDriverName")
                if named:
                    yield Entry(f"HKLM\\{parent}\\{device}", named[0] if isinstance(named, list) else named)

    def _key(path: str) -> tuple[dict[str, Any], list[str]]:
        """A registry key's values and subkeys. One that is missing or closed to this user has none."""
        try:
            with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, path) as key:
                subkeys, values, _ = winreg.QueryInfoKey(key)
                named = dict(winreg.EnumValue(key, index)[:2] for index in range(values))
                return named, [winreg.EnumKey(key, index) for index in range(subkeys)]
        except OSError:
            return {}, []
