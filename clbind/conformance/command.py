"""`clbind conformance`."""

import os
import shlex
import signal
import subprocess
import sys
import textwrap
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from tqdm import tqdm

from .catalogue import Case
from .reports import printable, to_html, to_junit
from .results import Result, Run, UsageError, changes, counterparts, feature_of, load, to_json
from .supervisor import Lost, Supervisor, survey

BROKEN, MISUSED, INTERRUPTED = 1, 2, 130  # exit statuses


def _say(text: str) -> None:
    encoding = sys.stdout.encoding
    try:
        tqdm.write(printable(text).encode(encoding, "backslashreplace").decode(encoding))
        sys.stdout.flush()
    except OSError:  # The reader has had enough or the disk is full, but the reports are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: it is a folder, or is protected")


@dataclass
class Command:
    """The command with its options."""

    device: str
    only: list[str]
    timeout: float
    fail_fast: bool
    workarounds: bool
    list_only: bool
    json: Path | None
    junit: Path | None
    html: Path | None
    compare: Path | None

    def run(self) -> int:
        self._status = 0
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # as CI servers end a job
        try:
            return self._run()
        except UsageError as mistake:
            print(f"clbind: {printable(str(mistake))}", file=sys.stderr)
            return MISUSED
        except Lost as loss:
            print(f"clbind: listing the cases and devices failed: {printable(str(loss))}", file=sys.stderr)
            return BROKEN

    def _run(self) -> int:
        forms = (self.json, to_json), (self.junit, to_junit), (self.html, to_html)
        reports = [(path, render) for path, render in forms if path]
        for path, _ in reports:
            _check_writable(path)
        if len({path.resolve() for path, _ in reports}) < len(reports):
            raise UsageError("each report needs a file of its own")
        if self.compare and self.compare.resolve() in [
            path.resolve() for path in (self.junit, self.html) if path
        ]:
            raise UsageError(f"only --json may replace {self.compare}, which --compare reads")
        earlier = load(self.compare) if self.compare else []
        runs: dict[str, Run] = {}
        baselines: list[Run | None] = []
        try:
            cases, runs = survey(self.only, self.device, self.timeout)
            if self.list_only:
                _say("\n".join(case.name for case in cases))
                return 0
            baselines = counterparts(list(runs.values()), earlier)
            for (index, run), baseline in zip(runs.items(), baselines, strict=True):
                if not (self.fail_fast and self._status):
                    self._judge(index, run, cases, baseline)
        except KeyboardInterrupt:
            self._status = INTERRUPTED
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)  # An impatient second one must not cut a report short.
        for run, baseline in zip(runs.values(), baselines, strict=False):
            self._conclude(run, baseline)
        for path, render in reports:
            self._write(path, render, list(runs.values()))
        return self._status

    def _judge(self, index: str, run: Run, cases: Sequence[Case], baseline: Run | None) -> None:
        _say(f"Device {index}, {run.title}")
        passed_before = {case.name for case in baseline.cases if case.outcome == "passed"} if baseline else ()
        with (
            closing(Supervisor(index, self.workarounds, self.timeout)) as judge,
            closing(Supervisor(index, True, self.timeout)) as second_opinion,
            tqdm(total=len(cases), unit="case", leave=False, disable=None) as progress,
        ):
            for feature, group in groupby(cases, lambda case: feature_of(case.name)):
                progress.set_description(feature)
                for case in group:
                    run.cases.append(result := judge.run(case))
                    run.complete = len(run.cases) == len(cases)
                    if result.is_fault:
                        result.detail += (
                            f"\nSpecification: {case.section}\nRerun: {self._rerun(index, result)}"
                        )
                        if not (case.is_raw or self.workarounds):
                            result.worked_around = None
                            result.worked_around = second_opinion.run(case).outcome == "passed"
                        if not self.compare or case.name in passed_before:
                            self._status = BROKEN
                            _say(f"{case.name}: {result.verdict}\n{textwrap.indent(result.detail, '    ')}")
                            if self.fail_fast:
                                return
                    progress.update()
                _say(f"[{len(run.cases)}/{len(cases)}] {feature}: {run.summary(feature)}")

    def _rerun(self, index: str, result: Result) -> str:
        words = ["clbind", "conformance", "--device", index, "--only", result.name]
        words += ["--timeout", f"{self.timeout:g}"] * (result.outcome == "hung")
        words += ["--workarounds"] * self.workarounds
        return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)

    def _conclude(self, run: Run, baseline: Run | None) -> None:
        _say(f"\n{run.title}\n    {run.summary() or 'no case ran'}" + "; stopped early" * (not run.complete))
        if baseline:
            lines = [f"Since {baseline.title}:", *(list(changes(run, baseline)) or ["nothing has changed"])]
            _say(textwrap.indent("\n    ".join(lines), "    "))
        elif self.compare:
            _say(f"    {self.compare} has no run of this platform to compare with")

    def _write(self, path: Path, render: Callable[[Sequence[Run]], str], runs: Sequence[Run]) -> None:
        try:
            if runs or not path.exists():  # Ctrl-C at the very start must not cost the last report.
                path.write_text(render(runs), "utf-8")
        except OSError as cause:
            print(f"clbind: cannot write {path}: {cause.strerror}", file=sys.stderr)
            self._status = MISUSED
