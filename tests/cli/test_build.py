import json
import signal
from pathlib import Path
from xml.etree import ElementTree

from sim_mcp.cli.work.junit import Case, write_junit
from tests.features.builds.project import BASKET, Project
from tests.support.waiting import eventually, is_alive


async def test_with_no_daemon_one_command_tests_and_leaves_nothing_running(shell, tmp_path):
    project, junit = Project(shell.mac, tmp_path / "shop"), tmp_path / "out/junit.xml"
    project.add_xctests("Odd", testOdd='XCTFail("<a> & ]]>")')
    output = await shell.run(
        "test", "--simulators", 2, "--junit", junit, cwd=project.folder, code=1
    )
    assert f"{project.file('SampleTests/Odd.swift')}:3: error: failed - <a> & ]]>" in output
    assert "5 passed, 1 failed" in output
    root = ElementTree.parse(junit).getroot()
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("6", "1", "0")
    assert root.find(".//testcase[@name='testOdd']/failure").get("message") == "failed - <a> & ]]>"
    assert {shell.mac.state(udid) for udid in shell.mac.udids} == {"Shutdown"}
    assert not shell.home.running()


async def test_a_failed_build_fails_the_junit_file_and_ctrl_c_cancels(beside, rig, tmp_path):
    project, junit = Project(rig.mac, tmp_path / "shop"), tmp_path / "junit.xml"
    with rig.mac.inject("swift-frontend", hang=True):
        process, output = beside.start("build", project.folder)
        await eventually(lambda: "compiling Basket.swift" in output.read_text())
        assert "compiling Basket.swift" in await beside.run("status")
        compiler = await project.compiler()
        process.send_signal(signal.SIGINT)
        await eventually(lambda: process.poll() is not None)
        assert (process.returncode, is_alive(compiler.pid), rig.daemon.operations) == (
            130,
            False,
            {},
        )

    app = (await beside.run("build", project.folder)).splitlines()[-1]
    assert Path(app, "Info.plist").exists()
    project.edit(BASKET, "price * count", '#error("no price")')
    output = await beside.run("test", project.folder, "--junit", junit, "--json", code=1)
    [reply] = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert reply["code"] == "build_failed"
    assert "Basket.swift:2: error: no price" in ElementTree.parse(junit).find(".//error").text


def test_text_stays_text_in_a_junit_file(tmp_path):
    text = "</failure> \"'&\n\x00\x1b[0m \ud83d é"
    write_junit(tmp_path / "junit.xml", text, [Case(text, text, "failure", 1, text, text)])
    [failure] = ElementTree.parse(tmp_path / "junit.xml").iter("failure")
    assert failure.text == failure.get("message") == "</failure> \"'&\n\\x00\\x1b[0m \\ud83d é"
