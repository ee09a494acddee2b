from pathlib import Path
from xml.etree import ElementTree

from tests.features.flows.running import write


async def test_with_no_daemon_one_command_runs_flows_and_writes_junit(shell, tmp_path):
    header = 'name: "<b> & ]]>"\ntags: [smoke]\nproperties: {junitClassname: Login, team: Growth}'
    missing = "- launchApp\n- extendedWaitUntil: {visible: '${WORD}', timeout: 1}"
    write(tmp_path / "flows/bad.yaml", missing, header)
    write(tmp_path / "flows/good.yaml", "- launchApp\n- assertVisible: ${MAESTRO_SIGN} ${TITLE}")
    # The virtual Mac of a private daemon takes its temporary files with it.
    options = "--virtual", "-e", "WORD=</failure>\x1b", "--junit", "out/junit.xml"
    options += "-e", "TITLE"
    output = await shell.run(
        *("flow", "run", "flows", *options, "--output", "out"),
        cwd=tmp_path,
        code=1,
        MAESTRO_SIGN="Sign",
        TITLE="in",
    )
    assert "of 2 done" in output and "1 passed, 1 failed" in output
    assert f"{tmp_path}/flows/bad.yaml:7: error: Nothing visible matches" in output
    assert "\x1b" not in output
    root = ElementTree.parse(tmp_path / "out/junit.xml").getroot()
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("2", "1", "0")
    case = root.find(".//testcase[@classname='Login']")
    assert (case.get("name"), case.get("line")) == ("<b> & ]]>", "7")
    assert "</failure>" in case.find("failure").get("message")
    assert {each.get("value") for each in case.iter("property")} == {"Growth", "smoke"}
    screenshot = Path(case.find("system-out").text.removeprefix("[[ATTACHMENT|")[:-2])
    assert screenshot.is_relative_to(tmp_path / "out") and screenshot.exists()
