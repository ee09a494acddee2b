"""A copy of the virtual Mac's sample project, and ways to edit it."""

import json
import subprocess

from msgspec.structs import replace

from tests.support.waiting import eventually

APP = "Sample/SampleApp.swift"
BASKET = "Sample/Basket.swift"
PBXPROJ = "Sample.xcodeproj/project.pbxproj"


class Project:
    def __init__(self, mac, folder):
        self.mac = mac
        self.folder = mac.xcode.sample_project(folder).resolve()
        self.args = {"path": str(self.folder), "wait_sec": 200}
        self.at_once = self.args | {"wait_sec": 0}

    def file(self, name):
        return str(self.folder / name)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def title(self, new):
        text = (self.folder / APP).read_text()
        self.edit(APP, text.partition('navigationTitle("')[2].partition('"')[0], new)

    def add_script(self, name, script):
        phase = f"isa = PBXShellScriptBuildPhase; name = {json.dumps(name)};"
        phase += f" shellScript = {json.dumps(script)};"
        self.edit(PBXPROJ, "objects = {", f"objects = {{ SCRIPT = {{{phase}}};")
        self.edit(PBXPROJ, "buildPhases = (", "buildPhases = (SCRIPT, ")

    def copy_scheme(self, name):
        """The copy is not shared."""
        text = (self.folder / "Sample.xcodeproj/xcshareddata/xcschemes/Sample.xcscheme").read_text()
        self.write(f"Sample.xcodeproj/xcuserdata/me.xcuserdatad/xcschemes/{name}.xcscheme", text)

    def add_xctests(self, suite, target="SampleTests", **bodies):
        """The first test's statement is on line 3, the second's on line 6, and so on."""
        tests = "".join(f"func {name}() {{\n{body}\n}}\n" for name, body in bodies.items())
        self.write(f"{target}/{suite}.swift", f"class {suite}: XCTestCase {{\n{tests}}}\n")

    def add_swift_tests(self, suite, attribute="@Test", **bodies):
        tests = "".join(f"{attribute} func {n}() {{\n{body}\n}}\n" for n, body in bodies.items())
        self.write(f"SampleTests/{suite}.swift", f"struct {suite} {{\n{tests}}}\n")

    def commit(self):
        git = ["git", "-C", self.folder, "-c", "user.name=Test", "-c", "user.email=t@example.com"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *command], check=True)
        return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True)[:10]

    def builds(self):
        return self.mac.calls("xcodebuild", "-hideShellScriptEnvironment")

    def test_runs(self):
        runs = self.mac.calls("xcodebuild", "test-without-building")
        return [run for run in runs if "-enumerate-tests" not in run.args]

    async def compiler(self, number=1):
        """The call of the compiler, once that many have started."""
        return (await eventually(lambda: self.mac.calls("swift-frontend")[number - 1 :]))[0]


async def until_progress(caller, tool, words, **arguments):
    """Repeat a call until its progress holds the words, and return that reply."""

    async def said():
        reply = await caller.ok(tool, **arguments | {"wait_sec": 0.2})
        assert "operation_id" in reply, reply
        return words in reply.get("progress", "") and reply

    return await eventually(said)


async def until_idle(rig):
    await eventually(lambda: not rig.daemon.operations)


def change_settings(rig, **changes):
    """For a limit that must not strike before the test is ready for it."""
    rig.daemon.settings = replace(rig.daemon.settings, **changes)
