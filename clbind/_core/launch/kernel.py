"""The state of a kernel."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from ..._native import constants as c
from ..._native import features
from ..._native.errors import OpenCLError, call
from ..._native.extension import ffi, lib
from ..._native.info import fact, size_t, text, uint
from ..._native.states import Registry, State
from ..._schedule.context import ContextState
from ..program import ProgramState
from ..svm import SVMState
from .launcher import Launcher, Positions, launcher_for
from .parameters import UNSET
from .settling import adopt_program
from .signatures import parameters_of

_kernels: Registry[KernelState] = Registry()


class KernelState(State):
    """A kernel, as its wrappers share it. Its launcher is made on first need."""

    noun, invalid = "Kernel", c.INVALID_KERNEL
    query, retain, release = lib.clGetKernelInfo, lib.clRetainKernel, lib.clReleaseKernel

    name = fact(lib.clGetKernelInfo, c.KERNEL_FUNCTION_NAME, text)
    argument_count = fact(lib.clGetKernelInfo, c.KERNEL_NUM_ARGS, uint)

    def __init__(self, handle: int, program: ProgramState) -> None:
        self.handle, self.program, self.context = handle, program, program.context
        self.launcher: Launcher | None = None  # the one that was last needed
        # What `set_svm_pointers` named, and the launchers that declare it.
        self._family: tuple[list[SVMState], dict[Positions, Launcher]] = [], {}
        self.values: list[Any] = [UNSET] * self.argument_count  # from `setf` and `set_*`, for each launch
        self.setters: dict[str, Callable[..., None]] = {}  # by format
        _kernels.add(handle, self)
        program.kernels.add(self)

    def bind(self) -> Launcher:
        """Its launcher."""
        return self.launcher or self.expect_shared(())

    def expect_shared(self, shared: Positions) -> Launcher:
        """Take the launcher for shared memory at these positions. Threads that race here make equal ones."""
        while True:
            reached, launchers = family = self._family
            if shared not in launchers:
                launchers[shared] = self._new_launcher(shared, reached)
            self.launcher = launchers[shared]
            if family is self._family:
                return launchers[shared]

    def _new_launcher(self, shared: Positions, reached: list[SVMState]) -> Launcher:
        handle, declared = self.handle, parameters_of(self.handle, self.program)
        # With a kernel of their own in the driver, held launches keep the stored pointers that they had.
        if reached or (shared and self.context.quirks.sticks_to_svm):
            handle = self.program.create_kernel(self.name)
        if reached:
            pointers = ffi.new("cl_address[]", list({each.root for each in reached}))
            call(lib.clSetKernelExecInfo, handle, c.KERNEL_EXEC_INFO_SVM_PTRS, ffi.sizeof(pointers), pointers)
        launcher = launcher_for(handle, self.context, *declared, shared)
        launcher.owner = weakref.ref(self)
        launcher.reached = [(each, None, False) for each in reached]  # It may only read them.
        self.program.kernels.add(launcher)  # A held launch keeps the kernel through it.
        return launcher

    def reach(self, memory: list[SVMState]) -> None:
        """Have later launches declare this shared memory, and keep it."""
        features.SVM.require(self, "clSetKernelExecInfo")
        shared = self.bind().shared
        self._family = memory, {shared: self._new_launcher(shared, memory)}
        self.expect_shared(shared)

    def clone(self) -> KernelState:
        features.require_entry(self, "clCloneKernel")
        if self.launcher and not self.program.is_disowned:
            # The driver still has the arguments of the last launch, which may have been freed since.
            handle = self.program.create_kernel(self.name)
        else:
            handle = self.context.owner(self.release)(call(lib.clCloneKernel, self.handle))
        twin = KernelState(handle, self.program)
        twin.values[:] = self.values
        if reached := self._family[0]:
            twin.reach(reached)
        return twin

    @staticmethod
    def adopt(handle: int) -> KernelState:
        raw = size_t.ask(KernelState.query, handle, c.KERNEL_PROGRAM)
        try:
            program = adopt_program(ProgramState.retained(raw))
        except OpenCLError as failure:
            if failure.code != c.INVALID_PROGRAM:
                raise
            # Intel's runtime disowns a program that only its kernels still hold.
            context = ContextState.adopt(size_t.ask(KernelState.query, handle, c.KERNEL_CONTEXT))
            program = ProgramState(raw, context)
            program.is_disowned = True
        return _kernels.adopt(handle, lambda: KernelState(handle, program))

    def describe(self) -> str:
        return repr(self.name)
