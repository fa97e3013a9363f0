"""What each version after 1.2 adds, and the decoders of its answers."""

import struct
from typing import NamedTuple

_ADDED = {
    (2, 0): """clCreateCommandQueueWithProperties clCreateSamplerWithProperties clCreatePipe clGetPipeInfo
        clSVMAlloc clSVMFree clSetKernelArgSVMPointer clSetKernelExecInfo clEnqueueSVMFree clEnqueueSVMMemcpy
        clEnqueueSVMMemFill clEnqueueSVMMap clEnqueueSVMUnmap""",
    (2, 1): """clSetDefaultDeviceCommandQueue clGetDeviceAndHostTimer clGetHostTimer clCreateProgramWithIL
        clCloneKernel clGetKernelSubGroupInfo clEnqueueSVMMigrateMem""",
    (2, 2): "clSetProgramSpecializationConstant clSetProgramReleaseCallback",
    (3, 0): "clSetContextDestructorCallback clCreateBufferWithProperties clCreateImageWithProperties",
    (3, 1): "clGetKernelSuggestedLocalWorkSize",
}
SINCE = {routine: version for version, routines in _ADDED.items() for routine in routines.split()}


def version_name(version: tuple[int, ...]) -> str:
    return f"OpenCL {version[0]}.{version[1]}"


class Version(int):
    """A `cl_version`: one number that sorts as versions do, and prints as `3.0.0`."""

    @property
    def major(self) -> int:
        """The first part."""
        return self >> 22

    @property
    def minor(self) -> int:
        """The second part."""
        return self >> 12 & 0x3FF

    @property
    def patch(self) -> int:
        """The third part."""
        return self & 0xFFF

    def __repr__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


class NameVersion(NamedTuple):
    """An extension, a language, a feature or a built-in kernel, with its version."""

    name: str
    version: Version


class DotProductAcceleration(NamedTuple):
    """Which integer dot products a device does faster than the plain code for them."""

    signed_accelerated: bool
    unsigned_accelerated: bool
    mixed_signedness_accelerated: bool
    accumulating_saturating_signed_accelerated: bool
    accumulating_saturating_unsigned_accelerated: bool
    accumulating_saturating_mixed_signedness_accelerated: bool


def name_versions(raw: bytes) -> list[NameVersion]:
    """Decodes an array of `cl_name_version`. Drivers leave garbage after a name's NUL."""
    return [
        NameVersion(name.partition(b"\0")[0].decode(errors="replace"), Version(number))
        for number, name in struct.iter_unpack("I64s", raw)
    ]


def acceleration(raw: bytes) -> DotProductAcceleration:
    return DotProductAcceleration(*map(bool, struct.unpack("6I", raw)))
