"""What a case is, what a device offers it, and how its kernel is built and run."""

import hashlib
import re
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np
import pytest

import clbind as cl

from .scalars import REALS

# OpenCL C 2.0 requires these, and 3.0 made them optional.
_FEATURES_OF_2 = {
    f"__opencl_c_{name}"
    for name in ("work_group_collective_functions", "atomic_scope_device", "atomic_order_seq_cst")
}
_NEED_PRAGMA = re.compile(r"cl_khr_(fp\d+|\w+_atomics|3d_image_writes)")
EXACT_DIVISION = "-cl-fp32-correctly-rounded-divide-sqrt"
KERNELS_IN_A_PROGRAM = 16
UNWRITTEN = 0xA5


class Traits(NamedTuple):
    """What the specification lets vary between devices."""

    offers: frozenset  # extensions, features, build options, "images", "int64" and "OpenCL C 2.0"
    standard: str  # the newest version of the language
    embedded: bool
    crowd: int  # how many work-groups it takes for some to run at the same time
    flushed: frozenset  # the types whose subnormal numbers may become zero
    truncated: frozenset  # the types that round toward zero by default
    finite_only: frozenset  # the types whose operators need not know infinity and NaN

    @classmethod
    def of(cls, device):
        offers, embedded = set(device.extensions.split()), device.profile == "EMBEDDED_PROFILE"
        runtime, language = (
            re.search(r"\d\.\d", text)[0] for text in (device.version, device.opencl_c_version)
        )
        if runtime >= "3.0":
            language = max(language, "3.0")
            offers |= {feature.name for feature in device.opencl_c_features}
        elif language >= "2.0":
            offers |= _FEATURES_OF_2
        offers |= {"OpenCL C 2.0"} if language >= "2.0" else set()
        offers |= {"images"} if device.image_support else set()
        offers |= {"int64"} if not embedded or "cles_khr_int64" in offers else set()
        offers |= {EXACT_DIVISION} if device.single_fp_config & cl.FP_CORRECTLY_ROUNDED_DIVIDE_SQRT else set()
        configs = {"float": device.single_fp_config}
        if "cl_khr_fp16" in offers:
            configs["half"] = device.half_fp_config

        def lacking(flag):
            return frozenset(name for name in REALS if not configs.get(name, flag) & flag)

        crowd = min(64 * device.max_compute_units, 256) if device.max_compute_units > 1 else 2
        flags = cl.FP_DENORM, cl.FP_ROUND_TO_NEAREST, cl.FP_INF_NAN
        return cls(frozenset(offers), language, embedded, crowd, *map(lacking, flags))


class Case(NamedTuple):
    """One kernel, and the check of what it computes."""

    name: str
    source: str  # It names the kernel KERNEL.
    check: Callable  # It takes a Bench, and yields a line for each fault.
    needs: frozenset = frozenset()

    @property
    def kernel_name(self):
        return f"case_{hashlib.sha256(self.source.encode()).hexdigest()[:12]}"

    def setting(self, traits):
        """The pragmas and the build options. Only cases that agree on them share a program."""
        extensions = sorted(filter(_NEED_PRAGMA.fullmatch, self.needs))
        pragmas = "".join(f"#pragma OPENCL EXTENSION {name} : enable\n" for name in extensions)
        standard = [f"-cl-std=CL{traits.standard}"] if "OpenCL C 2.0" in self.needs else []
        return pragmas, " ".join([*standard, *self.needs & {EXACT_DIVISION}])


def each_case(cases):
    """Runs a test once for each of the cases."""
    return pytest.mark.parametrize("case", [pytest.param(case, id=case.name) for case in cases])


class Programs:
    """Builds the kernels of several cases at once, since builds take most of the time.

    Programs start with one kernel and grow while builds succeed. So a case that runs alone, as it does
    after a crash, builds only its own.
    """

    def __init__(self, build, traits):
        self._build, self._traits = build, traits
        self._programs = {}  # by source and setting
        self._size = 1

    def kernel(self, case, following=()):
        """The case's kernel. If it must be built, those of some following cases are too."""
        setting = case.setting(self._traits)
        if (case.source, setting) not in self._programs:
            runnable = (each for each in following if each.needs <= self._traits.offers)
            unbuilt = (each for each in runnable if (each.source, setting) not in self._programs)
            fitting = (each for each in unbuilt if each.setting(self._traits) == setting)
            companions = list(islice(fitting, self._size - 1))
            try:
                self._add([case, *companions], setting)
                self._size = min(2 * self._size, KERNELS_IN_A_PROGRAM)
            except cl.OpenCLError:
                self._size = 1
                if not companions:
                    raise
                return self.kernel(case)
        return self._programs[case.source, setting].kernel(case.kernel_name)

    def _add(self, cases, setting):
        sources = {case.kernel_name: case.source for case in cases}
        pragmas, options = setting
        text = "\n".join(source.replace("KERNEL", name) for name, source in sources.items())
        program = self._build(pragmas + text, options)
        self._programs |= {(source, setting): program for source in sources.values()}


class Bench(NamedTuple):
    """A case's kernel on a device."""

    queue: cl.Queue
    kernel: cl.Kernel
    traits: Traits

    def group_size(self, wanted):
        """The size wanted, or the largest power of two that the kernel allows."""
        device = self.queue.device
        most = min(self.kernel.work_group_size(device), device.max_work_item_sizes[0])
        return wanted if wanted <= most else 1 << most.bit_length() - 1

    def run(self, global_size, local_size, *arguments, offset=None):
        """Launch the kernel. Each NumPy array becomes a buffer, and is read back if it is writable."""
        flags, context = cl.MEM_READ_WRITE | cl.MEM_COPY_HOST_PTR, self.queue.context
        passed = [
            context.buffer_sv(flags, each) if isinstance(each, np.ndarray) else each for each in arguments
        ]
        self.kernel(self.queue, global_size, local_size, *passed, offset=offset)
        for array, buffer in zip(arguments, passed, strict=True):
            if isinstance(array, np.ndarray) and array.flags.writeable:
                self.queue.read_buffer(buffer, True, 0, array.nbytes, array)
        self.queue.finish()

    def faults(self, case):
        with np.errstate(all="ignore"):
            return list(case.check(self))


def given(array):
    """An input of a kernel: a copy that is not read back."""
    array = np.array(array, order="C")
    array.flags.writeable = False
    return array


def blank(shape, dtype):
    """An output of a kernel, in which what stays unwritten shows."""
    array = np.empty(shape, dtype)
    array.view("u1")[...] = UNWRITTEN
    return array


def tally(wrong, actual):
    return f"({len(wrong)} of {actual.size} wrong)"


def differences(what, actual, expected):
    """Yields a line about the first element that differs, if one does."""
    wrong = np.argwhere(actual != expected)
    if len(wrong):
        at = tuple(wrong[0].tolist())
        wanted = np.broadcast_to(expected, actual.shape)[at]
        yield f"{what}: at {list(at)} expected {wanted}, got {actual[at]} {tally(wrong, actual)}"
