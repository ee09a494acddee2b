"""`sim-mcp flow run`."""

import json as json_module
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from sim_mcp.base.errors import Failure
from sim_mcp.cli.build import WAIT_SECONDS, Repeated
from sim_mcp.cli.connection.result import Result
from sim_mcp.cli.flow.options import ConfigFile, ExcludeTags, IncludeTags, tags
from sim_mcp.cli.options import Flag, Json, Virtual
from sim_mcp.cli.text import json_line, printable
from sim_mcp.cli.work.junit import Case, write_junit
from sim_mcp.cli.work.long_call import call_to_the_end
from sim_mcp.features.flows.model.results import FLOWS_FAILED

Fields = dict[str, Any]

TITLE = "sim-mcp flow run"
_OUTCOMES: Fields = {"passed": "passed", "failed": "failure", "not_run": "skipped"}
_FOR_BUILDS = ("PATH", "DEVELOPER_DIR")
_PICTURES = ("difference", "actual", "baseline")


def run(
    path: Path,
    /,
    *,
    app: Path | None = None,
    scheme: str | None = None,
    device: Repeated = (),
    simulators: int | None = None,
    variant: Repeated = (),
    env: Annotated[Repeated, Parameter(alias="-e")] = (),
    include_tags: IncludeTags = "",
    exclude_tags: ExcludeTags = "",
    config: ConfigFile = None,
    junit: Path | None = None,
    output: Path | None = None,
    allow_http: Flag = False,
    json: Json = False,
    virtual: Virtual = False,
) -> int:
    """Run Maestro flows on simulators of the pool.

    Parameters
    ----------
    path
        A flow, or a folder of them.
    app
        A .app or an archive to install, or a worktree to build.
    scheme
        The one to build, if `--app` is a worktree. The build gets your PATH and DEVELOPER_DIR.
    device
        Run every flow on this one: a name, NAME@VERSION, a UDID, phone:NAME or mac:BUNDLE_ID.
        It can be repeated. The default is any iPhone.
    simulators
        How many to spread the flows over, at most. The default is one for each device.
    variant
        Run every flow in this one: default, dark, large-text, landscape or a language such as de.
        It can be repeated.
    env
        KEY=VALUE for the flows, or KEY alone for the shell's value, which keeps a secret out of
        the list of processes. The shell's MAESTRO_* are passed on anyway.
    junit
        Write the results to this file, also if nothing could run.
    output
        Copy the report, the screenshots and the videos into this folder.
    allow_http
        Let the flows' scripts use `http`.
    """
    arguments = {
        "path": _absolute(path),
        "session_id": f"{TITLE} {os.getpid()}",
        "app": app and _absolute(app),
        "scheme": scheme,
        "build_env": {name: os.environ[name] for name in _FOR_BUILDS if name in os.environ},
        "devices": device,
        "simulators": simulators,
        "variants": [name for each in variant for name in tags(each)],
        "env": _variables(env),
        "tags": [*tags(include_tags), *(f"!{tag}" for tag in tags(exclude_tags))],
        "config": config and _absolute(config),
        "allow_http": allow_http,
    }
    if junit:
        # A bad path shows now, and an earlier run's file is never taken for this one's.
        write_junit(junit, TITLE, [Case("sim-mcp", "run", "error", 0, "It did not end.")])

    def collect(result: Result) -> None:
        if "report" in result and (output or virtual):
            folder = _absolute(output) if output else tempfile.mkdtemp(prefix="sim-mcp-flows-")
            result.update(_copy(result, Path(folder)))

    result = call_to_the_end(
        "flow_run", arguments, wait_sec=WAIT_SECONDS, virtual=virtual, collect=collect
    )
    report = Path(result["report"]) if "report" in result else None
    runs = json_module.loads(report.read_bytes()) if report else []
    if junit:
        write_junit(junit, TITLE, _cases(result, runs))
    for line in [json_line(result)] if json else _lines(result, runs, report):
        print(printable(line))
    return 0 if result["ok"] else 2 if result["code"] == "invalid_argument" else 1


def _absolute(path: Path) -> str:
    return str(path.expanduser().absolute())


def _variables(env: tuple[str, ...]) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name.startswith("MAESTRO_")}
    for each in env:
        name, equals, value = each.partition("=")
        if not (name and (equals or name in os.environ)):
            message = f"-e takes KEY=VALUE, or the KEY of a variable of the shell. Got {name!r}."
            raise Failure("usage", message)
        variables[name] = value if equals else os.environ[name]
    return variables


def _copy(result: Result, output: Path) -> Any:
    """Copy a call's folder, and return its fields. Their paths, and the report's, lead there."""
    report = Path(result["report"])
    shutil.copytree(report.parent, output, dirs_exist_ok=True, copy_function=shutil.copyfile)
    old, new = (json_module.dumps(f"{folder}/")[:-1] for folder in (report.parent, output))
    text = json_module.dumps(json_module.loads(report.read_bytes()))
    (output / report.name).write_text(text.replace(old, new))
    return json_module.loads(json_module.dumps(result).replace(old, new))


def _title(run: Fields) -> str:
    return f"{run['flow']} [{run['variant']}]" if "variant" in run else str(run["flow"])


def _device(run: Fields) -> str:
    return f"{run['device']} ({run['os']})" if "os" in run else str(run["device"])


def _lines(result: Result, runs: list[Fields], report: Path | None) -> Iterator[str]:
    for run in runs:
        where = f" on {_device(run)}" if "device" in run else ""
        took = f" ({run['seconds']:.1f} s)" if "seconds" in run else ""
        yield f"{run['verdict'].replace('_', ' ').upper():7} {_title(run)}{where}{took}"
        yield from (f"        warning: {text}" for text in run.get("warnings", ()))
        yield from (f"        new baseline: {path}" for path in run.get("new_baselines", ()))
        if "fault" in run:
            yield from _details(run).splitlines()
    told = {warning for run in runs for warning in run.get("warnings", ())}
    warnings = [each for each in result.get("warnings", ()) if each not in told]
    yield from (f"warning: {each}" for each in warnings if not each.endswith("in the report"))
    if not (result["ok"] or result["code"] == FLOWS_FAILED):
        yield from _problems(result)
    if report:
        words = ("passed", "failed", "not_run")
        counts = ", ".join(f"{result[w]} {w.replace('_', ' ')}" for w in words if w in result)
        spread = f" on {result['devices']} devices" if "devices" in result else ""
        yield f"The report and the pictures are in {report.parent}"
        yield f"{counts} in {result['sec']} s{spread}."


def _problems(result: Result) -> Iterator[str]:
    """Why the call as a whole failed, such as the errors of a build."""
    for each in result.get("errors", ()):
        place = "".join(f"{each[key]}:" for key in ("file", "line") if key in each)
        yield f"{place} error: {each['message']}".lstrip()
    yield result["error"]
    yield from (f"  {choice}" for choice in result.get("choices", ()))


def _details(run: Fields) -> str:
    """The failure, beginning as a compiler would, so that editors and CI systems link to it."""
    fault = run["fault"]
    place = f"{fault['file']}:{fault['line']}" if "line" in fault else run["file"]
    parts = {
        "step": fault.get("step"),
        "called from": fault.get("called_from"),
        **fault.get("evidence", {}),
        "console": run.get("console"),
        "screenshot": fault.get("screenshot"),
        "screen": fault.get("screen", "").splitlines(),
    }
    return "\n".join([f"{place}: error: {fault['error']}", *_outline(parts, "    ")])


def _outline(parts: Fields, indent: str) -> Iterator[str]:
    for name, value in parts.items():
        if value and isinstance(value, dict | list):
            yield f"{indent}{name}:"
            if isinstance(value, dict):
                yield from _outline(value, indent + "  ")
            else:
                yield from (f"{indent}  {e if isinstance(e, str) else json_line(e)}" for e in value)
        elif value:
            yield f"{indent}{name}: {value}"


def _cases(result: Result, runs: list[Fields]) -> Iterator[Case]:
    for run in runs:
        fault, properties = run.get("fault", {}), dict(run.get("properties", {}))
        evidence = fault.get("evidence", {})
        pictures = [fault.get("screenshot"), *map(evidence.get, _PICTURES), *run.get("files", ())]
        id, classname = (properties.pop(key, None) for key in ("junitId", "junitClassname"))
        tagged = {"tags": ", ".join(run["tags"])} if "tags" in run else {}
        yield Case(
            _device(run) if "device" in run else "flows",
            _title(run),
            "error" if fault and run["verdict"] == "not_run" else _OUTCOMES[run["verdict"]],
            run.get("seconds", 0),
            fault.get("error", ""),
            _details(run) if fault else "",
            fault.get("file", run["file"]),
            fault.get("line"),
            tuple(filter(None, pictures)),
            classname=classname,
            id=id,
            properties=tuple((properties | tagged).items()),
        )
    if not (result["ok"] or result["code"] == FLOWS_FAILED):
        details = "\n".join(_problems(result))
        yield Case("sim-mcp", result["code"], "error", 0, result["error"], details)
