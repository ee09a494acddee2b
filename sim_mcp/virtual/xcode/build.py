"""`xcodebuild build` and `build-for-testing`.

As in the real build system, each compiler and script is a process in a group of its own, which
SIGINT is passed on to and SIGKILL leaves behind.
"""

import fcntl
import hashlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from ..errors import Exit, NotModelled
from ..host import Host
from . import choices, products, results, swift
from .arguments import Arguments, error
from .project import Target, open_container

_KILL_SECONDS = 10


class _TaskFailed(Exception):
    pass


def run(host: Host, arguments: Arguments) -> None:
    arguments.print_invocation(host)
    scheme, name = open_container(arguments).scheme(arguments), arguments.options["-scheme"]
    arguments.destination(host)
    for_testing = arguments.action == "build-for-testing"
    if for_testing and not scheme.tests:
        problem = "is not currently configured for the build-for-testing action."
        raise error(66, f"Scheme {name} {problem}")
    if (plan := arguments.options.get("-testPlan", name)) != name:
        raise error(64, f'Scheme "{name}" does not have an associated test plan named "{plan}".')
    bundle = results.begin(arguments)
    what = "TEST BUILD" if for_testing else "BUILD"
    _replay(host)
    try:
        with _database(arguments).open("a") as database:
            _lock(database.fileno(), database.name)
            targets = [*scheme.builds, *(scheme.tests if for_testing else ())]
            built = {target.name: _build(host, arguments, target) for target in targets}
    except KeyboardInterrupt:
        raise Exit(75, "** BUILD INTERRUPTED **") from None
    except _TaskFailed as failed:
        results.finish(bundle, {"build": {"status": "failed", "errorCount": 0, "errors": []}})
        trailer = f"The following build commands failed:\n\t{failed}\n(1 failure)"
        raise Exit(65, f"** {what} FAILED **\n\n\n{trailer}") from None
    if for_testing and (path := arguments.options.get("-testProductsPath")):
        has_coverage = arguments.options.get("-enableCodeCoverage") == "YES"
        products.write_test_products(Path(path), name, scheme, built, has_coverage)
    results.finish(bundle, {"build": {"status": "succeeded", "errorCount": 0, "errors": []}})
    print(f"** {what} SUCCEEDED **\n")


def _replay(host: Host) -> None:
    if not (path := choices(host).get("build_log")):
        return
    with Path(path).open("rb") as log:
        if not (status := choices(host)["build_status"]):
            shutil.copyfileobj(log, sys.stdout.buffer)
            return
        text = log.read().decode(errors="replace")
    # The recordings merged the two streams. What closes a failure goes to stderr.
    closing = re.search(r"^(Testing failed:|\*\* |xcodebuild: error)|\Z", text, re.MULTILINE)
    assert closing
    print(text[: closing.start()])
    raise Exit(status, text[closing.start() :])


def _database(arguments: Arguments) -> Path:
    if not (derived := arguments.options.get("-derivedDataPath")):
        raise NotModelled("xcodebuild into Xcode's own folder")
    folder = Path(derived, "Build/Intermediates.noindex/XCBuildData")
    folder.mkdir(parents=True, exist_ok=True)
    return folder / "build.db"


def _lock(descriptor: int, path: str) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        reason = "database is locked Possibly there are two concurrent builds running"
        print(f'error: unable to attach DB: error: accessing build database "{path}": {reason}')
        raise _TaskFailed("CreateBuildDescription") from None


def _escaped(word: object) -> str:
    return re.sub(r"""([ '"\\])""", r"\\\1", str(word))


def _task(target: Target, *words: object) -> str:
    header = " ".join(map(_escaped, words)) + target.suffix
    print(f"\n{header}\n    cd {_escaped(target.project.parent)}")
    return header


def _succeeds(argv: list[str], env: dict[str, str], cwd: Path) -> bool:
    child = subprocess.Popen(argv, env=env, cwd=cwd, stderr=subprocess.STDOUT, process_group=0)
    try:
        return child.wait() == 0
    except KeyboardInterrupt:
        os.killpg(child.pid, signal.SIGINT)
        try:
            child.wait(_KILL_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
        raise


def _build(host: Host, arguments: Arguments, target: Target) -> Path:
    settings = target.settings(arguments, choices(host)["version"])
    environment, root = {**os.environ, **settings}, target.project.parent
    if not set(settings["ARCHS"].split()) - set(settings.get("EXCLUDED_ARCHS", "").split()):
        print(f"error: No architectures to compile for (ARCHS={settings['ARCHS']}).{target.suffix}")
        raise _TaskFailed("CreateBuildDescription")
    (temporary := Path(settings["TARGET_TEMP_DIR"])).mkdir(parents=True, exist_ok=True)
    for name, script in target.scripts:
        header = _task(target, "PhaseScriptExecution", name, temporary / "Script.sh")
        if not _succeeds(["/bin/sh", "-c", script], environment, root):
            print("Command PhaseScriptExecution failed with a nonzero exit code")
            raise _TaskFailed(header)
    # The sources are read first, so an edit made while they compile is not in the product.
    texts = {file: file.read_text("utf-8") for file in target.sources}
    functions = [function for file in texts for function in swift.functions(file)]
    stamps = {
        f: temporary / hashlib.sha256(f"{f}{t}".encode()).hexdigest() for f, t in texts.items()
    }
    if changed := [file for file, stamp in stamps.items() if not stamp.exists()]:
        _compile(host, target, changed, environment)
        for file in changed:
            stamps[file].touch()
    header = _task(target, "Ld", Path(settings["TARGET_BUILD_DIR"], target.name), "normal")
    _check_symbols(header, texts)
    everything = "\n".join(texts.values())
    title = re.search(r'\.navigationTitle\("(.*?)"\)', everything)
    code = {"functions": functions, "strings": swift.STRING.findall(everything)}
    return products.link(target, settings, code | {"title": title and title[1]})


def _compile(host: Host, target: Target, files: list[Path], environment: dict[str, str]) -> None:
    names = ", ".join(file.name for file in files)
    header = _task(target, "SwiftCompile", "normal", "arm64", f"Compiling {names}", *files)
    primaries = [word for file in files for word in ("-primary-file", str(file))]
    argv = [f"{host.folder}/bin/xcrun", "swift-frontend", "-frontend", "-c", *primaries]
    if not _succeeds(argv, environment, target.project.parent):
        print("Command SwiftCompile failed with a nonzero exit code")
        raise _TaskFailed(header)


def _check_symbols(header: str, texts: dict[Path, str]) -> None:
    """Nothing defines a function that is declared with `@_silgen_name`."""
    missing = [
        f'  "_{symbol}", referenced from:\n      main in {file.stem}.o'
        for file, text in texts.items()
        for symbol in re.findall(r'@_silgen_name\("(\w+)"\)', text)
    ]
    if missing:
        print("Undefined symbols for architecture arm64:", *missing, sep="\n")
        print("ld: symbol(s) not found for architecture arm64")
        print("clang: error: linker command failed with exit code 1 (use -v to see invocation)")
        raise _TaskFailed(header)
