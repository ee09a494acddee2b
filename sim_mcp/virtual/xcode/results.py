"""Result bundles. Ours holds the answers of `xcresulttool`, in the shape of each Xcode's."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..errors import Exit
from .arguments import Arguments, error

Json = dict[str, Any]


class Case:
    """One test, and in time its result. Its name has its parentheses."""

    def __init__(
        self, target: str, suites: list[str], name: str, is_xctest: bool, is_ui: bool = False
    ) -> None:
        self.target, self.suites, self.name = target, suites, name
        self.is_xctest, self.is_ui = is_xctest, is_ui
        self.title: str | None = None
        self.function: Json = {}
        self.result = "Passed"
        self.seconds = 0.001
        self.messages: list[tuple[str | None, int, str]] = []
        """The file, line and text of each."""

    @property
    def inner_id(self) -> str:
        return "/".join([*self.suites, self.name])

    @property
    def id(self) -> str:
        return f"{self.target}/{self.inner_id}"


def begin(arguments: Arguments) -> Path | None:
    if not (path := arguments.options.get("-resultBundlePath")):
        return None
    if Path(path).exists():
        raise error(64, f'Existing file at -resultBundlePath "{path}"')
    Path(path, "Staging").mkdir(parents=True)
    return Path(path)


def finish(bundle: Path | None, content: Json) -> None:
    if bundle:
        bundle.mkdir(parents=True, exist_ok=True)
        (bundle / "content.json").write_text(json.dumps(content))
        (bundle / "Info.plist").touch()


def read(bundle: str) -> Json:
    if not Path(bundle, "Info.plist").exists():
        problem = f"Info.plist at {bundle}/Info.plist does not exist"
        raise Exit(64, f"Error: {problem}, the result bundle might be corrupted")
    content: Json = json.loads(Path(bundle, "content.json").read_text())
    return content


def tree(cases: list[Case], project: str, version: int) -> Json:
    """The answer to `get test-results tests`."""
    plan: Json = {"name": project, "nodeType": "Test Plan", "result": "Passed", "children": []}
    for case in cases:
        bundle = "UI test bundle" if case.is_ui else "Unit test bundle"
        path = [plan]
        for name, kind in [(case.target, bundle), *((s, "Test Suite") for s in case.suites)]:
            siblings = path[-1]["children"]
            if not (node := next((n for n in siblings if n["name"] == name), None)):
                node = {"name": name, "nodeType": kind, "result": "Passed", "children": []}
                siblings.append(node)
            path.append(node)
        path[-1]["children"].append(_case_node(case, project, version))
        for node in path if case.result == "Failed" else ():
            node["result"] = "Failed"
    return {"devices": [], "testNodes": [plan], "testPlanConfigurations": []}


def _case_node(case: Case, project: str, version: int) -> Json:
    node: Json = {
        "name": case.title or case.name,
        "nodeIdentifier": case.inner_id,
        "nodeType": "Test Case",
        "result": case.result,
        "duration": f"{case.seconds:g}s".replace(".", ","),
    }
    if version > 16:
        name = quote(case.id.removesuffix("()") if case.is_xctest else case.id, safe="/():")
        node["nodeIdentifierURL"] = f"test://com.apple.xcode/{quote(project)}/{name}"
        node["durationInSeconds"] = case.seconds
    for file, line, text in case.messages:
        is_skip = version >= 27 and case.result == "Skipped"
        child: Json = {"name": text, "nodeType": "Skip Message" if is_skip else "Failure Message"}
        if file and version >= 27:
            child["sourceLocation"] = {"filePath": file, "lineNumber": line}
        elif file:
            child["name"] = f"{Path(file).name}:{line}: {text}"
        node.setdefault("children", []).append(child)
    return node


def cases_of(answer: Json) -> list[Case]:
    """The tests of a tree, which may be a recorded one."""

    def below(node: Json, kind: str) -> list[Json]:
        if node["nodeType"].endswith(kind):
            return [node]
        return [found for child in node.get("children", ()) for found in below(child, kind)]

    def message(node: Json) -> tuple[str | None, int, str]:
        if place := node.get("sourceLocation"):
            return place["filePath"], place["lineNumber"], node["name"]
        place, _, text = node["name"].partition(": ")
        file, _, line = place.partition(":")
        return (file, int(line), text) if line.isdecimal() else (None, 0, node["name"])

    cases = []
    for bundle in (b for plan in answer["testNodes"] for b in below(plan, "test bundle")):
        for node in below(bundle, "Test Case"):
            *suites, name = node["nodeIdentifier"].split("/")
            is_xctest = not node.get("nodeIdentifierURL", ")").endswith(")")
            case = Case(bundle["name"], suites, name, is_xctest)
            case.result = node["result"]
            case.title = None if node["name"].startswith(name) else node["name"]
            case.messages = list(dict.fromkeys(map(message, below(node, "Message"))))
            cases.append(case)
    return cases


def summary(answer: Json) -> Json:
    cases = cases_of(answer)
    failed = [case for case in cases if case.result == "Failed"]
    failures = [
        {"testName": c.name, "targetName": c.target, "testIdentifierString": c.inner_id}
        | {"failureText": c.messages[0][2] if c.messages else ""}
        for c in failed
    ]
    return {
        "result": "Failed" if failed else "Passed" if cases else "unknown",
        "totalTestCount": len(cases),
        "passedTests": sum(case.result == "Passed" for case in cases),
        "failedTests": len(failed),
        "skippedTests": sum(case.result == "Skipped" for case in cases),
        "expectedFailures": 0,
        "testFailures": failures,
    }
