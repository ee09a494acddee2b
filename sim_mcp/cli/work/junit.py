"""Writing test results as the JUnit XML that CI systems read."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

# XML 1.0 has no way to write these, not even as references.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Case:
    suite: str
    name: str
    outcome: Literal["passed", "failure", "error", "skipped", "flakyFailure"] = "passed"
    """An error is a test that could not run. A flaky one has passed, after a failure."""
    seconds: float = 0
    message: str = ""
    details: str = ""
    file: str | None = None
    line: int | None = None
    attachments: tuple[str, ...] = ()
    classname: str | None = None
    """The default is the suite's name."""
    id: str | None = None
    properties: tuple[tuple[str, str], ...] = ()


def write_junit(path: Path, title: str, cases: Iterable[Case]) -> None:
    by_suite = defaultdict(list)
    for case in cases:
        by_suite[case.suite].append(case)
    everything = [case for its in by_suite.values() for case in its]
    root = _element(None, "testsuites", name=title, **_totals(everything))
    for name, its in by_suite.items():
        suite = _element(root, "testsuite", name=name, **_totals(its))
        for case in its:
            _add(suite, case)
    ElementTree.indent(root)
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path, "utf-8", xml_declaration=True)


def _totals(cases: list[Case]) -> dict[str, object]:
    outcomes = [case.outcome for case in cases]
    return {
        "tests": len(cases),
        "failures": outcomes.count("failure"),
        "errors": outcomes.count("error"),
        "skipped": outcomes.count("skipped"),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _add(suite: ElementTree.Element, case: Case) -> None:
    place = {"file": case.file, "line": case.line, "time": f"{case.seconds:.3f}"}
    names = {"id": case.id, "classname": case.classname or case.suite, "name": case.name}
    test = _element(suite, "testcase", **names, **place)
    if case.properties:
        properties = _element(test, "properties")
        for name, value in case.properties:
            _element(properties, "property", name=name, value=value)
    if case.outcome != "passed":
        _element(test, case.outcome, message=case.message).text = _text(case.details)
    if case.attachments:
        marks = (f"[[ATTACHMENT|{file}]]" for file in case.attachments)
        _element(test, "system-out").text = _text("\n".join(marks))


def _element(
    parent: ElementTree.Element | None, tag: str, /, **attributes: object
) -> ElementTree.Element:
    known = {name: _text(str(value)) for name, value in attributes.items() if value is not None}
    element = ElementTree.Element(tag, known)
    if parent is not None:
        parent.append(element)
    return element


def _text(text: str) -> str:
    return _FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)
