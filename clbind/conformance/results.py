"""What a run finds, its JSON form, and the comparison with an earlier run."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

FORMAT = 1
FAULTS = "failed", "crashed", "hung"
OUTCOMES = "passed", *FAULTS, "skipped"


class UsageError(Exception):
    """The command cannot do what it was asked."""


class Spoiled(AssertionError):
    """A case's failure that leaves its process unfit for more cases."""


def feature_of(name: str) -> str:
    """The part of a case's name that comes before its function."""
    return name.partition("[")[0].rpartition("/")[0]


@dataclass
class Result:
    """What became of one case on one device."""

    name: str
    outcome: str
    detail: str = ""
    seconds: float = 0
    worked_around: bool | None = False  # None if Ctrl-C came before that was known

    @property
    def is_fault(self) -> bool:
        return self.outcome in FAULTS

    @property
    def verdict(self) -> str:
        return self.outcome + ", worked around" * bool(self.worked_around)

    def as_json(self) -> dict[str, Any]:
        fields = vars(self).copy()
        if self.outcome == "passed":
            del fields["worked_around"]
        return fields


@dataclass
class Run:
    """The results of one device."""

    platform: str
    device: str
    driver_version: str
    cases: list[Result] = field(default_factory=list)
    complete: bool = False  # whether every chosen case has run

    @property
    def driver(self) -> str:
        return f"{self.platform} {self.driver_version.removeprefix(self.platform).strip()}"

    @property
    def title(self) -> str:
        return f"{self.driver}: {self.device}"

    @property
    def faults(self) -> list[Result]:
        return [case for case in self.cases if case.is_fault]

    def counts(self, feature: str | None = None) -> Counter[str]:
        """How often each outcome came, and how many faults were "worked around"."""
        cases = [case for case in self.cases if feature in (None, feature_of(case.name))]
        counts = Counter(case.outcome for case in cases)
        counts["worked around"] = sum(bool(case.worked_around) for case in cases)
        return counts

    def summary(self, feature: str | None = None) -> str:
        counts = self.counts(feature)
        text = ", ".join(f"{counts[each]} {each}" for each in ("passed", "skipped", *FAULTS) if counts[each])
        return f"{text} ({hidden} worked around)" if (hidden := counts["worked around"]) else text

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        cases = [Result(str(case["name"]), case["outcome"]) for case in fields["cases"]]
        if strange := [case.outcome for case in cases if case.outcome not in OUTCOMES]:
            raise ValueError(f"{strange[0]!r} is no outcome")
        platform, device, version = (str(fields[key]) for key in ("platform", "device", "driver_version"))
        return cls(platform, device, version, cases)


def to_json(runs: Sequence[Run]) -> str:
    fields = [vars(run) | {"cases": [case.as_json() for case in run.cases]} for run in runs]
    return json.dumps({"format": FORMAT, "runs": fields}, indent=1) + "\n"


def load(path: Path) -> list[Run]:
    """The names and outcomes of a JSON report."""
    try:
        report = json.loads(path.read_bytes())  # From bytes, it copes with a BOM and with UTF-16.
        if report["format"] != FORMAT:
            raise UsageError(f"{path} has format {report['format']!r}; this clbind reads format {FORMAT}")
        return [Run.from_json(run) for run in report["runs"]]
    except OSError as cause:
        raise UsageError(f"cannot read {path}: {cause.strerror}") from None
    except KeyError as missing:
        raise UsageError(f"{path} is not a conformance report: it lacks {missing}") from None
    except (ValueError, TypeError, RecursionError) as cause:
        raise UsageError(f"{path} is not a conformance report: {cause}") from None


def counterparts(runs: Sequence[Run], earlier: Sequence[Run]) -> list[Run | None]:
    """The earlier run for each run. A new version of a driver may rename its device, or even itself."""
    if len(runs) == len(earlier) == 1:
        return list(earlier)
    found: list[Run | None] = [None] * len(runs)
    left = list(earlier)
    for keys in ("platform", "device", "driver_version"), ("platform", "device"), ("platform",):
        for index, run in enumerate(runs):
            alike = [old for old in left if all(getattr(old, key) == getattr(run, key) for key in keys)]
            if alike and not found[index]:
                found[index] = alike[0]
                left.remove(alike[0])
    return found


def changes(run: Run, earlier: Run) -> Iterator[str]:
    """A line for each case whose outcome has changed, and for each new one that is a fault."""
    before = {case.name: case.outcome for case in earlier.cases}
    for case in run.cases:
        if case.name not in before:
            if case.is_fault:
                yield f"{case.name}: new, {case.outcome}"
        elif before[case.name] != case.outcome:
            yield f"{case.name}: {before[case.name]} -> {case.outcome}"
