"""The reports for people and for CI servers. A driver's text may hold anything, and must stay text."""

import re
from collections.abc import Sequence
from importlib import resources
from xml.etree import ElementTree

import jinja2

from .results import Run, feature_of

# What a terminal would obey, or XML and UTF-8 cannot carry.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def to_junit(runs: Sequence[Run]) -> str:
    root = ElementTree.Element("testsuites", name="clbind conformance")
    for run in runs:
        counts = run.counts()
        totals = {
            "tests": len(run.cases),
            "failures": counts["failed"],
            "errors": counts["crashed"] + counts["hung"],
            "skipped": counts["skipped"],
            "time": round(sum(case.seconds for case in run.cases), 3),
        }
        suite = ElementTree.SubElement(root, "testsuite", {key: str(n) for key, n in totals.items()})
        suite.set("name", run.title)
        for case in run.cases:
            group = f"{run.title}.{feature_of(case.name)}"  # Servers merge cases of one class and name.
            entry = ElementTree.SubElement(
                suite, "testcase", classname=group, name=case.name, time=str(case.seconds)
            )
            if case.outcome != "passed":
                tag = {"failed": "failure", "skipped": "skipped"}.get(case.outcome, "error")
                headline = case.detail.partition("\n")[0]
                ElementTree.SubElement(entry, tag, type=case.verdict, message=headline).text = case.detail
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{printable(ElementTree.tostring(root, "unicode"))}\n'


def to_html(runs: Sequence[Run]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8"))
    features = list(dict.fromkeys(feature_of(case.name) for run in runs for case in run.cases))
    return printable(page.render(runs=runs, features=features, feature_of=feature_of))
