"""Stops a call at each of its steps through clbind, to interrupt it or to run another thread there."""

import dis
import itertools
import sys
import threading
from functools import cache
from pathlib import Path

import clbind as cl

PACKAGE = str(Path(cl.__file__).parent)


def _is_ours(frame):
    return frame.f_code.co_filename.startswith((PACKAGE, "<clbind"))


@cache
def _deaf_offsets(code):
    """Where a line starts but CPython never runs a signal handler: at `try:`, and on leaving a block."""
    listed = list(dis.get_instructions(code))
    entered = {
        each.positions.lineno: each.offset for each in reversed(listed) if each.opname == "BEFORE_WITH"
    }
    entered |= {
        each.positions.lineno: each.offset for each in reversed(listed) if each.argrepr == "__enter__"
    }
    return {
        each.offset
        for each in listed
        if each.opname in ("NOP", "POP_EXCEPT", "PUSH_EXC_INFO", "RERAISE")
        or each.offset > entered.get(each.positions.lineno, sys.maxsize)
    }


def _run_traced(call, on_step, *, opcodes=False):
    def trace(frame, event, _):
        if not _is_ours(frame):
            return None
        frame.f_trace_opcodes = opcodes
        if event == "opcode" or (
            event == "line" and (opcodes or frame.f_lasti not in _deaf_offsets(frame.f_code))
        ):
            on_step(frame)
        return trace

    def profile(frame, event, function):  # A real signal is also answered as a call returns.
        if event == "c_return" and _is_ours(frame) and function.__name__ not in ("__exit__", "__enter__"):
            on_step(frame)

    try:
        sys.setprofile(None if opcodes else profile)
        sys.settrace(trace)
        return call()
    finally:
        sys.settrace(None)
        sys.setprofile(None)


def _places(call, opcodes=False):
    """Each step of a call as a place and a count of visits. A polling loop gives only its first rounds."""
    visits = {}

    def note(frame):
        place = frame.f_code, frame.f_lasti
        visits[place] = visits.get(place, 0) + 1

    _run_traced(call, note, opcodes=opcodes)
    return [(place, visit) for place, count in visits.items() for visit in range(min(count, 3))]


def _at(place, visit, action):
    visits = itertools.count()
    return lambda frame: (frame.f_code, frame.f_lasti) == place and next(visits) == visit and action(frame)


def interrupt_everywhere(scenario):
    """Raise KeyboardInterrupt at each step of a call in turn, and return the files in which one landed.

    `scenario()` gives the call, and a check that then uses the objects while the traceback is still kept.
    """
    call, check = scenario()
    places, files = _places(call), set()
    check()

    def interrupt(frame):
        where.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
        files.add(Path(frame.f_code.co_filename).name)
        raise KeyboardInterrupt

    hook, sys.unraisablehook = sys.unraisablehook, lambda report: swallowed.append(report.exc_type)
    try:
        for place, visit in places:
            call, check = scenario()
            where, kept, swallowed = [], [], []
            try:
                _run_traced(call, _at(place, visit, interrupt))
            except KeyboardInterrupt as interruption:
                kept.append(interruption)  # as a prompt or a notebook does
            try:
                # Python itself swallows one that lands in a finaliser.
                assert len(where) == len(kept) + len(swallowed) and set(swallowed) <= {KeyboardInterrupt}
                check()
            except BaseException as failure:
                failure.add_note(f"after a KeyboardInterrupt at {where}")
                raise
            kept.clear()
    finally:
        sys.unraisablehook = hook
    return files


def overtake_everywhere(scenario, within, patience=0.004):
    """At each bytecode of a call that lies in these files, let a second call run, as far as locks allow.

    `scenario()` gives both calls, and a check of their two results. A call's exception counts as its result.
    """

    def outcome(call):
        try:
            return call()
        except Exception as failure:
            return failure.with_traceback(None)

    first, second, check = scenario()
    results = []
    places = _places(lambda: results.append(outcome(first)), opcodes=True)
    places = [each for each in places if each[0][0].co_filename.endswith(within)]
    check(*results, outcome(second))
    assert places, f"the call never entered {within}"
    for place, visit in places:
        first, second, check = scenario()
        results, where = [], []
        rival = threading.Thread(
            target=lambda second=second, results=results: results.append(outcome(second))
        )

        def overtake(frame, rival=rival, where=where):
            where.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
            rival.start()
            rival.join(patience)

        mine = _run_traced(lambda first=first: outcome(first), _at(place, visit, overtake), opcodes=True)
        if not where:
            rival.start()
        rival.join(20)
        try:
            assert results, "the second call hangs"
            check(mine, *results)
        except BaseException as failure:
            failure.add_note(f"after another thread ran at {where}")
            raise
