"""The agent's use of PyObjC, and the stand-ins, against the metadata in PyObjC's macOS wheels."""

import ast
import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from tests.support.shared import ROOT

PINS = re.findall(r"^pyobjc\S+", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
METADATA = {
    "AppKit": "AppKit",
    "ApplicationServices": "HIServices",
    "CoreFoundation": "CoreFoundation",
    "Quartz": "Quartz/CoreGraphics",
}
NOT_IN_METADATA = {
    "bundleWithPath_",
    "dataForType_",
    "pasteboardWithName_",
    "stringForType_",
}
"""PyObjC lists a method only if the runtime's own signature for it is not enough."""
NAMES_WITHOUT_CONSTANTS = {"AXLabel", "AXManualAccessibility", "AXScrollToVisible", "AXWebArea"}
NODES = [
    node
    for path in sorted(ROOT.glob("sim_mcp/kinds/mac/sidecar/*.py"))
    for node in ast.walk(ast.parse(path.read_text()))
]
CALLS = [n for n in NODES if isinstance(n, ast.Call) and isinstance(n.func, ast.Attribute)]


def module_of(node):
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", None)


def download(folder):
    uv = shutil.which("uv") or ROOT / ".tools" / "uv" / "bin" / "uv"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as transaction:
        command = [uv, "pip", "install", "--quiet", "--python", sys.executable, "--no-deps"]
        command += ["--python-platform", "aarch64-apple-darwin", "--only-binary", ":all:"]
        try:
            subprocess.run(
                [*command, "--target", f"{transaction}/wheels", *PINS], check=True, timeout=120
            )
            Path(transaction, "wheels").rename(folder)
        except (OSError, subprocess.SubprocessError) as error:
            # Another worker may have been first.
            if not folder.exists():
                give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
                give_up(f"PyObjC's macOS wheels could not be downloaded: {error}")


@pytest.fixture(scope="module")
def wheels():
    folder = ROOT / ".tools" / "pyobjc" / PINS[0].partition("==")[2]
    if not folder.exists():
        download(folder)
    return folder


def load(path):
    """The C functions, the constants (with values where known) and the selectors."""
    selectors, found = set(), {}
    objc = mock.MagicMock(arch="arm64")
    objc.registerMetaDataForSelector = lambda _, selector, __: selectors.add(selector.decode())
    with mock.patch.dict(sys.modules, objc=objc):
        exec(compile(path.read_text(), path, "exec"), found)
    constants = dict.fromkeys(re.findall(r"\$(\w+)", found["constants"]))
    constants |= {k: int(v) for k, v in re.findall(r"\$(\w+)@(-?\d+)(?=\$)", found["enums"])}
    constants |= {k: constants[v] for k, v in found.get("aliases", {}).items() if v in constants}
    return found["functions"], constants | found["misc"], selectors


def arity(signature):
    """Of a C function, from its type encoding, which begins with the result."""
    text = signature.decode()
    while (flat := re.sub(r"\{[^{}]*\}|\[[^][]*\]", "S", text)) != text:
        text = flat
    return len(re.findall(r"[\^rno]*(?:@\?|.)", text)) - 1


@pytest.mark.parametrize("module", [name for name in METADATA if name != "AppKit"])
def test_functions_and_constants(wheels, module):
    functions, constants, _ = load(wheels / METADATA[module] / "_metadata.py")
    stand_in = importlib.import_module(f"sim_mcp.virtual.desktop.pyobjc.{module}")
    used = {node.attr for node in NODES if module_of(node) == module}
    assert used
    assert used - functions.keys() - constants.keys() == set()
    for name in used - functions.keys():
        assert constants[name] in (None, getattr(stand_in, name)), name
    for call in (call for call in CALLS if module_of(call.func) == module):
        name = call.func.attr
        signature, *rest = functions[name]
        facts = rest[1] if rest else {}
        parameters = inspect.signature(getattr(stand_in, name)).parameters
        assert len(call.args) == arity(signature) == len(parameters), name
        for index, argument in facts.get("arguments", {}).items():
            if argument.get("type_modifier") == "o":
                assert ast.unparse(call.args[index]) == "None", name


def test_numbers_that_the_agent_spells_out(wheels):
    _, constants, _ = load(wheels / "HIServices" / "_metadata.py")
    source = (ROOT / "sim_mcp/kinds/mac/sidecar/ax.py").read_text()
    for names in (
        ("kAXErrorInvalidUIElement", "kAXErrorCannotComplete", "kAXErrorAPIDisabled"),
        [f"kAXValueType{kind}" for kind in ("CGPoint", "CGSize", "CGRect", "CFRange")],
    ):
        assert f" = {', '.join(str(constants[name]) for name in names)}\n" in source
    texts = [n.value for n in NODES if isinstance(n, ast.Constant) and isinstance(n.value, str)]
    known = {value for value in constants.values() if isinstance(value, str)}
    assert {
        text for text in texts if re.fullmatch(r"AX\w+", text)
    } - known == NAMES_WITHOUT_CONSTANTS


def test_classes_methods_and_the_bridge(wheels):
    _, constants, selectors = load(wheels / "AppKit" / "_metadata.py")
    selectors |= load(wheels / "Foundation" / "_metadata.py")[2]
    text = "".join(
        (wheels / name / "_metadata.py").read_text() for name in ("AppKit", "Foundation")
    )
    for name in {node.attr for node in NODES if module_of(node) == "AppKit"}:
        assert name in constants or f'b"{name}"' in text, name
    methods = [call for call in CALLS if re.fullmatch(r"[a-z]\w+_", call.func.attr)]
    assert all(len(call.args) == call.func.attr.count("_") for call in methods)
    names = {call.func.attr for call in methods}
    assert {name for name in names if name.replace("_", ":") not in selectors} == NOT_IN_METADATA
    bridge = b"".join(path.read_bytes() for path in (wheels / "objc").glob("_*.*"))
    for name in {node.attr for node in NODES if module_of(node) == "objc"}:
        assert re.search(rb"(def |class |\0)%b\b" % name.encode(), bridge), name
