"""Source, options and binaries, made safe for the drivers' compilers."""

import os
import re
import struct
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

from .._native import constants as c
from .._native import host
from .._native.errors import error
from .._native.extension import ffi
from .._native.options import portable_words
from .spirv.grammar import is_spirv

Source: TypeAlias = str | bytes | os.PathLike[str]

# It matches up to the parameters of a kernel that has none.
NO_PARAMETERS = rb"(\b(?:__)?kernel\b[^;{}]{0,200}?\bvoid\s+\w+\s*\()\s*(?:void\s*)?(?=\))"
_PLAIN_PATH = r"[A-Za-z0-9_./+][A-Za-z0-9_./+-]*"


def read_source(source: Source) -> tuple[bytes, str | None]:
    """The source's bytes, and the folder of its file if it has one."""
    folder = None
    if isinstance(source, str) and source.endswith(".cl") and os.path.isfile(source):
        raise TypeError(f"a str is source code; to read the file, pass pathlib.Path({source!r})")
    if isinstance(source, os.PathLike):
        folder = os.path.dirname(os.path.abspath(source))
        with open(source, "rb") as file:
            code = file.read()
    else:
        code = (
            source.encode()
            if isinstance(source, str)
            else bytes(ffi.buffer(host.readable(source, "the source")))
        )
    code = code.removeprefix(BOM_UTF8)
    if b"\0" in code.removesuffix(b"\0"):  # Drivers stop reading there, and build what they have.
        advice = (
            "for SPIR-V use program_with_il" if is_spirv(code) else "if the file is UTF-16, save it as UTF-8"
        )
        cause = f"the source has a NUL at byte {code.index(0)}; {advice}"
        raise error("clCreateProgramWithSource", c.INVALID_VALUE, cause)
    return code.removesuffix(b"\0"), folder


@contextmanager
def driver_options(options: str, folder: str | None, argument_info: bool) -> Iterator[bytes]:
    """Checked options, with what clbind adds.

    Drivers split options each in their own way, and PoCL 3.1 ignores quotes. So an include folder with any
    unusual character in its name is reached through a temporary link.
    """
    with ExitStack() as cleanup:

        def include(path: str) -> str:
            if os.name == "nt":
                return f'-I "{path}"'
            if not re.fullmatch(_PLAIN_PATH, path):
                from tempfile import TemporaryDirectory

                link = os.path.join(cleanup.enter_context(TemporaryDirectory(prefix="clbind-")), "include")
                os.symlink(os.path.abspath(path), link)
                path = link
            return f"-I {path}"

        words = ["-cl-kernel-arg-info"] * argument_info + ([include(folder)] if folder else [])
        yield os.fsencode(" ".join(words + portable_words(options, include)))


def is_truncated(binary: bytes) -> bool:
    """Whether a binary is empty, or one of PoCL's that ends early, which PoCL would read past."""
    if not b"poclbin\0".startswith(binary[:8]):
        return False
    try:
        version, kernels, files = struct.unpack_from("<16xII8xI", binary)
        if version not in (9, 11):  # those of PoCL 3.1, and of 5.0 and 7.1
            return False
        end = 36 + 41 + 8 * (version == 11)  # past the header and the build's hash
        for _ in range(files):  # each after its length
            end += 8 + struct.unpack_from("<Q", binary, end)[0]
        for _ in range(kernels):  # each starts with its whole length
            end += struct.unpack_from("<Q", binary, end)[0] or len(binary)
    except (struct.error, OverflowError):
        return True
    return bool(end > len(binary))
