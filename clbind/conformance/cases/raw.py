"""Calls the driver's entry points directly: past clbind's checks, its scheduler and its workarounds."""

import threading

import numpy as np
import pytest

import clbind as cl

from ..._lowlevel import ffi, lib
from ..results import Spoiled
from .common import version_of

PATIENCE = 10  # seconds, for what must happen without the caller's help
_NAMES = ffi.string(lib.clbind_entry_names).decode().split()
# Loaders jump through a driver's table unchecked, so a newer function must not reach an older driver.
_SINCE = {
    (3, 1): ["SuggestedLocal"],
    (3, 0): ["BufferWithProperties", "ImageWithProperties", "ContextDestructor"],
    (2, 2): ["Specialization", "ProgramRelease"],
    (2, 1): ["Clone", "Timer", "WithIL", "SubGroup", "SVMMigrate", "DefaultDevice"],
    (2, 0): ["WithProperties", "Pipe", "SVM", "ExecInfo"],
}
# The kind of object that a function makes, by a word of its name.
_KINDS = {
    "Context": "Context", "CommandQueue": "CommandQueue", "Buffer": "MemObject", "Image": "MemObject",
    "Pipe": "MemObject", "Sampler": "Sampler", "Program": "Program", "Kernel": "Kernel", "Event": "Event",
}  # fmt: skip
_UNSET = 12345  # in `errcode_ret`, which the driver must write
_forever = []  # A faulty driver may use a callback or host memory at any later time.


def code_name(code):
    return "no code at all" if code == _UNSET else cl.err2str(code)


def status_name(status):
    return dict(enumerate(["COMPLETE", "RUNNING", "SUBMITTED", "QUEUED"])).get(status, str(status))


def is_command(name):
    return name.startswith("clEnqueue")


class Raw:
    """`raw.clSomething(...)` calls that function, which must succeed. `close` releases what was made.

    None is NULL, an array or a number is its address, and `errcode_ret` is left out.
    """

    def __init__(self, device):
        self.about, self.device, self.platform = device, device.id, device.platform.id
        self.version = version_of(device)
        self._references, self._gates, self._arrays, self._cleanups = [], [], [], []

    def __getattr__(self, name):
        if name not in _NAMES:
            raise AttributeError(name)

        def call(*arguments):
            code, product = self.attempt(name, *arguments)
            assert code == cl.SUCCESS, f"{name}: expected SUCCESS, got {code_name(code)}"
            assert product != 0, f"{name}: expected a result with SUCCESS, got NULL"
            return product

        return call

    def attempt(self, name, *arguments):
        """The code of a call, and the handle or address that it returned, if it returns one."""
        since = next((key for key, words in _SINCE.items() if any(each in name for each in words)), (1, 0))
        if self.version < since:
            pytest.skip(f"{name} needs OpenCL {since[0]}.{since[1]}")
        function = ffi.cast(f"{name}_type", lib.clbind_entries[_NAMES.index(name)])
        if not function:
            pytest.skip(f"the OpenCL library lacks {name}")
        signature, error = ffi.typeof(function), ffi.new("cl_int *", _UNSET)
        given = [*arguments, error] if len(arguments) < len(signature.args) else arguments
        result = function(*(self._convert(*pair) for pair in zip(signature.args, given, strict=True)))
        if signature.result is ffi.typeof("cl_int"):
            code, product = result, None
        else:
            product = None if result is None else int(ffi.cast("uintptr_t", result))
            code = cl.SUCCESS if given is arguments else error[0]
        if code == cl.SUCCESS:
            self._note(name, arguments, product)
        return code, product

    def _convert(self, kind, value):
        if isinstance(value, np.ndarray):
            self._arrays.append(value)
            value = value.ctypes.data
        if isinstance(value, list) and kind is ffi.typeof("char **"):
            self._arrays.append(value := [ffi.NULL if s is None else ffi.new("char[]", s) for s in value])
        return ffi.cast(kind, value or 0) if value is None or isinstance(value, int) else value

    def _note(self, name, arguments, product):
        if name.startswith(("clCreate", "clLink", "clClone")) and product:
            self.own(_KINDS[min((word for word in _KINDS if word in name), key=name.index)], product)
        elif name.startswith("clRetain"):
            self.own(name.removeprefix("clRetain"), arguments[0])
        elif name.startswith("clRelease") and (name, arguments[0]) in self._references:
            self._references.remove((name, arguments[0]))

    def own(self, kind, handle):
        self._references.append((f"clRelease{kind}", handle))
        return handle

    def owned(self, kind):
        return {handle for name, handle in self._references if name == f"clRelease{kind}"}

    def at_close(self, name, *arguments):
        self._cleanups.append((name, *arguments))

    def close(self):
        """Releasing anything while a command waits for a user event is undefined, so open the gates first."""
        for gate in self._gates:
            if self.status(gate) > cl.COMPLETE:
                self.open(gate)
        finishes = [("clFinish", queue) for queue in self.owned("CommandQueue")]
        for step in *finishes, *reversed(self._cleanups), *reversed(self._references):
            self.attempt(*step)
        self._references, self._gates, self._cleanups = [], [], []

    def abandon(self):
        """Leave everything as it is for good, with the gates shut."""
        _forever.append(self._arrays)
        self._references, self._gates, self._cleanups = [], [], []

    def enqueue(self, name, *arguments, wait=()):
        """Enqueue a command, and return its event."""
        event = ffi.new("cl_event *")
        getattr(self, name)(*arguments, len(wait), list(wait) or None, event)
        assert event[0], f"{name}: expected an event, got NULL"
        return self.own("Event", event[0])

    def run(self, name, *arguments):
        """Enqueue a command without an event, and finish its queue."""
        product = getattr(self, name)(*arguments, 0, None, None)
        self.clFinish(arguments[0])
        return product

    def wait(self, *events):
        self.clWaitForEvents(len(events), list(events))

    def info(self, function, *arguments):
        """The bytes of a query, whose name is the last argument."""
        size = ffi.new("size_t *")
        getattr(self, function)(*arguments, 0, None, size)
        answer = np.zeros(size[0], "u1")
        if size[0]:
            getattr(self, function)(*arguments, size[0], answer, None)
        return answer.tobytes()

    def number(self, function, *arguments):
        answer = self.info(function, *arguments)
        return int(np.frombuffer(answer, f"u{len(answer)}")[0])

    def text(self, function, *arguments):
        return self.info(function, *arguments).partition(b"\0")[0].decode(errors="replace")

    def status(self, event):
        status = ffi.new("cl_int *")
        self.clGetEventInfo(event, cl.EVENT_COMMAND_EXECUTION_STATUS, 4, status, None)
        return status[0]

    def gate(self, context):
        """A user event, which `close` opens if the case has not."""
        self._gates.append(self.clCreateUserEvent(context))
        return self._gates[-1]

    def open(self, gate):
        self.clSetUserEventStatus(gate, cl.COMPLETE)


def callback(kind, function):
    """A C function of a type such as "cl_event_callback". The driver's own thread runs it."""
    _forever.append(ffi.callback(kind, function))
    return _forever[-1]


class Aside(threading.Thread):
    """Makes a call on another thread, since it may block until this one acts."""

    def __init__(self, function, *arguments):
        super().__init__(daemon=True)
        self._call, self._answer, self._failure = lambda: function(*arguments), None, None
        self.start()

    def run(self):
        try:
            self._answer = self._call()
        except BaseException as failure:
            self._failure = failure

    def result(self):
        self.join(3 * PATIENCE)
        if self.is_alive():
            raise Spoiled(f"expected the call to return, but it still blocks after {3 * PATIENCE} s")
        if self._failure:
            raise self._failure
        return self._answer
